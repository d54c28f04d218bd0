package matrix

import (
	"html"
	"regexp"
	"strings"
	"unicode"
)

// line is one line of a description, without what editors add to it.
type line struct {
	number int
	// text is what a reader sees after the bullet and the box.
	text string
	// comments are the HTML comments that open and close on the line, in upper case with single spaces.
	comments []string
	bullet   bool
	// box is what is between the brackets, if there are any.
	box    string
	hasBox bool
	// fenced is set in a block of code, and hidden in a comment.
	fenced, hidden bool
}

func (l line) item() bool { return l.bullet || l.hasBox }

func (l line) ticked() bool { return l.box == "x" }

// strayTick reports whether the line has a tick, but not where its box belongs.
// A check mark is none: prose has them beside the jobs that passed.
func (l line) strayTick() bool { return !l.ticked() && tick.MatchString(l.text) }

// unseen returns what of the line is in a comment or a block of code, each piece as a line of its own.
func (l line) unseen() []line {
	var pieces []line
	if l.hidden || l.fenced {
		pieces = append(pieces, l)
	}
	for _, c := range l.comments {
		piece := line{number: l.number}
		piece.readItem(c)
		pieces = append(pieces, piece)
	}
	return pieces
}

var (
	lineBreak = regexp.MustCompile("\r\n|[\r\n\u2028\u2029]")
	escaped   = regexp.MustCompile(`\\([[:punct:]])`)
	comment   = regexp.MustCompile(`<!--(.*?)-->`)
	breakTag  = regexp.MustCompile(`(?i)<br\s*/?>|\\$`)
	fence     = regexp.MustCompile("^(?:(```+)[^`]*|(~~~+).*)$")
	// bullet has the arrows and the geometric shapes too, and the private characters that word processors paste.
	bullet = regexp.MustCompile(`^(?:[-*+•‣⁃∙⋅·・–—−»›❖★←-⇿■-◿➔-➾\p{Co}]\s*|(?:(?:\d{1,3}|[a-z])[.)]|o)\s+)`)
	box    = regexp.MustCompile(`^\[([^\]]{0,4})\]`)
	tick   = regexp.MustCompile(`(?i)[\[(] *x *[\])]|[☑☒]`)
	// drawnBoxes are what a copy of a page, or a hand, puts in the place of brackets.
	drawnBoxes = map[string]string{"☐": "", "⬜": "", "☑": "x", "☒": "x", "✅": "x", "✔": "x", "✓": "x"}
)

// tidy undoes what editors do to text: entities, escapes, variation selectors and odd spaces.
func tidy(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Variation_Selector, r), unicode.Is(unicode.Cf, r):
			return -1
		case unicode.IsSpace(r):
			return ' '
		case r == '‐', r == '‑':
			return '-'
		}
		return r
	}, escaped.ReplaceAllString(html.UnescapeString(text), "$1"))
}

// readLines cuts a description into lines.
func readLines(description string) []line {
	var lines []line
	// openFence is the marks that opened the block of code that a line is in.
	openFence, inComment := "", false
	for i, raw := range lineBreak.Split(description, -1) {
		l := line{number: i + 1, fenced: openFence != ""}
		text := strings.TrimLeft(tidy(raw), "> ")
		if inComment {
			hidden, rest, closed := strings.Cut(text, "-->")
			// A comment that was left open must not swallow the block's own.
			if strings.Contains(hidden, "<!--") && closed {
				inComment = false
			} else if inComment = !closed; closed && strings.TrimSpace(rest) != "" {
				text = rest
			} else {
				l.hidden, text = true, hidden
			}
		}
		if m := fence.FindStringSubmatch(text); m != nil && !l.hidden {
			// Only as many of the same marks close it: a log may have a row of tildes.
			if marks := m[1] + m[2]; openFence == "" {
				openFence, text = marks, ""
			} else if strings.HasPrefix(marks, openFence) && strings.TrimSpace(text) == marks {
				openFence, text = "", ""
			}
		}
		for _, m := range comment.FindAllStringSubmatch(text, -1) {
			l.comments = append(l.comments, strings.ToUpper(strings.Join(strings.Fields(m[1]), " ")))
		}
		text = comment.ReplaceAllString(text, " ")
		// As in Markdown, only a comment that starts a line can span several.
		if rest, opens := strings.CutPrefix(strings.TrimSpace(text), "<!--"); opens && openFence == "" {
			inComment, l.hidden, text = true, true, rest
		}
		l.readItem(strings.TrimSpace(breakTag.ReplaceAllString(text, " ")))
		lines = append(lines, l)
	}
	return lines
}

// readItem takes the bullet and the box off the text.
func (l *line) readItem(text string) {
	text = strings.TrimLeft(text, "` ")
	for !strings.HasPrefix(text, "**") && bullet.MatchString(text) {
		l.bullet, text = true, strings.TrimLeft(text[len(bullet.FindString(text)):], "` ")
	}
	text = strings.TrimLeft(text, "*` ")
	if m := box.FindStringSubmatch(text); m != nil && !strings.HasPrefix(text[len(m[0]):], "(") {
		l.hasBox, l.box, text = true, strings.ToLower(strings.TrimSpace(m[1])), text[len(m[0]):]
		if drawn, ok := drawnBoxes[l.box]; ok {
			l.box = drawn
		}
	}
	for drawing, state := range drawnBoxes {
		if rest, ok := strings.CutPrefix(text, drawing); ok && !l.hasBox {
			l.hasBox, l.box, text = true, state, rest
		}
	}
	l.text = strings.TrimSpace(text)
}
