package report

import (
	"regexp"
	"strings"

	"coppice.dev/coppice/internal/harmless"
	"coppice.dev/coppice/internal/plan"
)

// maxMarkdown is below the 65,536 characters that GitHub takes in a comment. GitLab takes more.
const maxMarkdown = 60_000

// Markdown returns a plan for a comment on a merge request.
func Markdown(p *plan.Plan) string {
	var out strings.Builder
	out.WriteString("### coppice plan\n")
	all := sections(p)
	texts, room := make([]string, len(all)), maxMarkdown-out.Len()
	for i, s := range all {
		texts[i] = s.markdown(i == 0)
		if s.keep {
			room -= len(texts[i])
		}
	}
	cut := false
	for i, s := range all {
		switch {
		case s.keep:
			out.WriteString(texts[i])
		case cut:
		case len(texts[i]) > room:
			out.WriteString("\nThe rest is too long for a comment: see `coppice plan`.\n")
			cut = true
		default:
			out.WriteString(texts[i])
			room -= len(texts[i])
		}
	}
	return out.String()
}

func (s section) markdown(verdict bool) string {
	var out strings.Builder
	for _, line := range s.lead {
		if verdict {
			out.WriteString("\n**" + escape(line) + "**\n")
		} else {
			out.WriteString("\n" + escape(line) + "\n")
		}
	}
	if len(s.facts)+len(s.table) > 0 {
		out.WriteString("\n")
	}
	for _, fact := range s.facts {
		out.WriteString("- " + fact[0] + " " + escape(fact[1]) + "\n")
	}
	for n, row := range s.table {
		for _, cell := range row {
			out.WriteString("| " + strings.ReplaceAll(escape(cell), "|", `\|`) + " ")
		}
		out.WriteString("|\n")
		if n == 0 {
			out.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	if len(s.items) > 0 {
		out.WriteString("\n")
	}
	for _, item := range s.items {
		out.WriteString("- " + escape(item) + "\n")
	}
	if s.diff != "" {
		fence := fenceFor(s.diff, 3)
		out.WriteString("\n" + fence + "diff\n" + harmless.Lines(s.diff) + fence + "\n")
	}
	return out.String()
}

var (
	// word matches what Markdown, or a forge's links, mentions and commands, give no meaning to.
	word      = regexp.MustCompile(`^\(?[A-Za-z0-9][A-Za-z0-9'-]*\)?[.,:;]?$`)
	backticks = regexp.MustCompile("`+")
)

// escape keeps text as text, by making each run of anything but plain words a
// code span. A backslash would not stop a forge from linking or mentioning.
func escape(text string) string {
	var out, code []string
	flush := func() {
		if len(code) == 0 {
			return
		}
		span, padding := strings.Join(code, " "), ""
		if strings.Contains(span, "`") {
			padding = " "
		}
		fence := fenceFor(span, 1)
		out, code = append(out, fence+padding+span+padding+fence), nil
	}
	for _, part := range strings.Fields(harmless.Line(text)) {
		if word.MatchString(part) {
			flush()
			out = append(out, part)
		} else {
			code = append(code, part)
		}
	}
	flush()
	return strings.Join(out, " ")
}

// fenceFor returns more backticks than any run in the text.
func fenceFor(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}
