package matrix

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/textfile"
	"coppice.dev/coppice/internal/values"
)

// The comments around the variants.
const (
	startMarker = "DEPLOYMENT FLAVOR DEFINITION START"
	endMarker   = "DEPLOYMENT FLAVOR DEFINITION END"
)

// maxDescription is four bytes for each character of the longest description that GitLab takes.
const maxDescription = 4 << 20

// Parse reads a description, as Markdown source or as text copied from the
// rendered page. name is for messages. The error holds every mistake.
func (lib *Library) Parse(name string, in io.Reader) (block *Block, warnings []*values.Problem, err error) {
	content, err := textfile.ReadAll(in, maxDescription)
	if _, notText := errors.AsType[*textfile.EncodingError](err); notText {
		return nil, nil, fmt.Errorf("%s is not UTF-8 text. Save it as UTF-8, which the icons need", name)
	} else if err != nil {
		return nil, nil, fmt.Errorf("cannot read the description %s: %w", name, err)
	}
	p := &parser{library: lib, source: &values.Source{Name: name}, lines: readLines(string(content))}
	p.block = Block{Format: Format, AllowFailure: true, Variants: []Variant{}}
	p.chooseFences()
	p.readVariants()
	p.readSwitches()
	p.mentionUnseen()
	for _, problem := range p.problems.All() {
		if problem.Warning {
			warnings = append(warnings, problem)
		}
	}
	if err := p.problems.Err(); err != nil {
		return nil, warnings, err
	}
	return &p.block, warnings, nil
}

// ParseVariant reads one line, with or without its bullet and box.
func (lib *Library) ParseVariant(text string) (Variant, error) {
	lines := readLines(strings.TrimSpace(text))
	if len(lines) > 1 {
		return Variant{}, errors.New("a variant is one line. To play several, put them in a file")
	}
	p := &parser{library: lib, source: &values.Source{Name: "the variant"}}
	lines[0].number = 0
	p.addVariant(lines[0])
	v := p.block.Variants[0]
	v.Selected = true
	return v, p.problems.Err()
}

// IsVariant reports whether text has a field of a variant, as a file's name has not.
func IsVariant(text string) bool { return len(icons(split(tidy(text)))) > 0 }

type parser struct {
	library  *Library
	source   *values.Source
	lines    []line
	block    Block
	problems values.Problems
}

func (p *parser) at(l line) values.Position { return values.Position{Source: p.source, Line: l.number} }

// chooseFences takes a block of code for an example, unless the variants are nowhere else.
func (p *parser) chooseFences() {
	hasMarker := func(l line) bool { return slices.Contains(l.comments, startMarker) }
	isBlock := func(l line) bool { return !l.hidden && l.looksLikeVariant() }
	if slices.ContainsFunc(p.lines, hasMarker) {
		isBlock = hasMarker
	}
	if !slices.ContainsFunc(p.lines, func(l line) bool { return isBlock(l) && !l.fenced }) {
		for i := range p.lines {
			p.lines[i].fenced = false
		}
	}
}

func (p *parser) readVariants() {
	first, last, marked := p.findMarkers()
	if !marked {
		isVariant := func(l line) bool { return !l.fenced && !l.hidden && l.looksLikeVariant() }
		if first = slices.IndexFunc(p.lines, isVariant); first < 0 {
			p.problems.Errorf(values.Position{Source: p.source, Line: 1}, "`coppice ci template` prints one to paste. If it has one, save it as UTF-8.", "there is no CI block: no line is a deployment variant")
			return
		}
		for last = len(p.lines) - 1; !isVariant(p.lines[last]); {
			last--
		}
		first, last = p.endOfList(first, -1), p.endOfList(last, 1)
	}
	for i, l := range p.lines {
		inside, resembles := first <= i && i <= last, l.looksLikeVariant()
		_, isSwitch := switchOf(l)
		switch {
		case l.hidden || l.fenced && (!marked || !inside):
		case isSwitch && (resembles || l.holdsVariant()):
			p.problems.Errorf(p.at(l), "Give each a line of its own.", "this line has both a variant and a global option")
		case isSwitch:
		case inside && (resembles || l.text != "" && (l.item() || marked && !strings.HasPrefix(l.text, "#"))):
			p.addVariant(l)
			// A block of code between the markers counts.
			p.lines[i].fenced = false
		case resembles && l.ticked():
			p.problems.Errorf(p.at(l), "Move it between the two DEPLOYMENT FLAVOR DEFINITION comments, or untick it.", "this ticked variant is outside the CI block")
		case resembles && l.hasBox:
			p.problems.Warnf(p.at(l), "Move it between the two DEPLOYMENT FLAVOR DEFINITION comments.", "this variant is outside the CI block, and is not listed")
		case l.holdsVariant() && l.strayTick():
			p.problems.Errorf(p.at(l), "Make it a line of the list, which starts with * [x], or untick it.", "this ticked variant is not a line of the CI block's list")
		case l.holdsVariant() && (inside || !marked):
			p.problems.Warnf(p.at(l), "To list it, give it a line of its own.", "this variant has other text before it, and is not listed")
		}
	}
}

// mentionUnseen warns of what would change the block if it were not in a comment or a block of code.
func (p *parser) mentionUnseen() {
	for _, whole := range p.lines {
		for _, l := range whole.unseen() {
			if l.ticked() && l.looksLikeVariant() {
				p.problems.Warnf(p.at(l), "To run it, make it a line of the list.", "this ticked variant is in a comment or a block of code, and does not count")
			} else if s, ok := switchOf(l); ok && l.hasBox && l.ticked() != *s.value(&p.block) {
				p.problems.Warnf(p.at(l), "To set it, make it a line of the list.", "this line of the option %q is in a comment or a block of code, and does not count", s.labels[0])
			}
		}
	}
}

// endOfList follows a list of variants in one direction, over the items that
// are too faulty to pass for one: with no markers, nothing else would notice them.
func (p *parser) endOfList(end, direction int) int {
	for i := end + direction; i >= 0 && i < len(p.lines); i += direction {
		l := p.lines[i]
		_, isSwitch := switchOf(l)
		if parts := split(l.text); len(parts) == 0 {
			continue
		} else if isSwitch || l.nearsSwitch() || !l.item() || !l.ticked() && parts[0].icon == 0 {
			break
		}
		end = i
	}
	return end
}

// findMarkers returns the indexes of the lines that have the block's comments, if there are any.
func (p *parser) findMarkers() (first, last int, marked bool) {
	first, last = -1, -1
	for i, l := range p.lines {
		for _, c := range l.comments {
			switch {
			case l.fenced && (first < 0 || last >= 0):
			case c == startMarker && first < 0:
				first = i
			case c == endMarker && first >= 0 && last < 0:
				last = i
			case c == endMarker && first < 0:
				p.problems.Errorf(p.at(l), "Put <!-- "+startMarker+" --> above the variants.", "the CI block ends here, and has no start")
			case c == startMarker, c == endMarker:
				p.problems.Errorf(p.at(l), "Keep one list, between one pair of comments.", "the CI block of line %d has this comment already", p.lines[first].number)
			default:
				if near, ok := values.Nearest(c, []string{startMarker, endMarker}); ok {
					p.problems.Errorf(p.at(l), "Did you mean <!-- "+near+" -->?", "this comment is nearly a marker of the CI block")
				}
			}
		}
	}
	if first >= 0 && last < 0 {
		p.problems.Errorf(p.at(p.lines[first]), "Put <!-- "+endMarker+" --> below the variants. If the description was cut short, give all of it.", "the CI block that starts here has no end")
		last = first
	}
	return first, last, first >= 0
}

func icons(parts []part) map[rune]bool {
	found := map[rune]bool{}
	for _, p := range parts {
		if p.icon != 0 {
			found[p.icon] = true
		}
	}
	return found
}

// looksLikeVariant tells a variant, even a faulty one, from the legend and from prose that has a rocket in it.
func (l line) looksLikeVariant() bool {
	parts := split(l.text)
	count := len(icons(parts))
	if count == 0 {
		return false
	}
	known := slices.ContainsFunc(parts, part.known)
	if parts[0].icon == 0 {
		return l.hasBox && (count >= 3 || count == 2 && known) || l.bullet && count >= 3 && len(parts[0].words) <= 3
	}
	terse := !slices.ContainsFunc(parts, func(p part) bool { return len(p.words) != 1 })
	return count >= 3 || known && l.item() || count == 2 && (known || terse && !l.item())
}

// holdsVariant reports whether the line has the fields of a variant, whatever else it has.
func (l line) holdsVariant() bool {
	parts := split(l.text)
	return len(icons(parts)) >= 3 && slices.ContainsFunc(parts, part.known)
}

// known reports whether the part starts with a provider or an OS that its icon takes.
func (p part) known() bool {
	f, _ := fieldOf(p.icon)
	return len(p.words) > 0 && f.spellings[strings.ToLower(p.words[0])] != ""
}

func (p *parser) addVariant(l line) {
	var own values.Problems
	v := lineReader{library: p.library, at: p.at(l), problems: &own}.variant(split(l.text))
	if !own.Failed() {
		if _, err := p.library.Resolve(v); err != nil {
			own.Errorf(p.at(l), "Keep one of them.", "%v", err)
		}
	}
	p.problems.Add(own.All()...)
	v.Selected = p.isTicked(l)
	p.block.Variants = append(p.block.Variants, v)
}

func (p *parser) isTicked(l line) bool {
	// GitLab writes [~] for a task that does not apply.
	if !slices.Contains([]string{"", "x", "~"}, l.box) {
		p.problems.Errorf(p.at(l), "Write [x] or [ ].", "the box holds %s, so it is neither ticked nor empty", shown(l.box))
	}
	return l.ticked()
}

// globalSwitch is one of the options that hold for every variant.
type globalSwitch struct {
	comment string
	// labels has the template's first.
	labels []string
	value  func(*Block) *bool
}

var switches = []globalSwitch{
	{"AUTORUN OPTION", []string{"autorun pipelines", "autorun"}, func(b *Block) *bool { return &b.Autorun }},
	{"ALLOW FAILURE OPTION", []string{"allow failure on pipelines", "allow failure"}, func(b *Block) *bool { return &b.AllowFailure }},
	{"SYLVACTL RECORD OPTION", []string{"record sylvactl events", "record events"}, func(b *Block) *bool { return &b.RecordEvents }},
}

func (l line) label() string {
	return strings.ToLower(strings.Join(strings.FieldsFunc(l.text, func(r rune) bool { return strings.ContainsRune(" `*.", r) }), " "))
}

// switchOf knows a global option by its comment, or by its label where the page has hidden that.
func switchOf(l line) (globalSwitch, bool) {
	i := slices.IndexFunc(switches, func(s globalSwitch) bool { return slices.Contains(l.comments, s.comment) })
	if i < 0 {
		i = slices.IndexFunc(switches, func(s globalSwitch) bool {
			return l.label() == s.labels[0] || l.hasBox && slices.Contains(s.labels, l.label())
		})
	}
	if i < 0 {
		return globalSwitch{}, false
	}
	return switches[i], true
}

// nearsSwitch reports whether a line's label or comment is likely a misspelling of a global option's.
func (l line) nearsSwitch() bool {
	near := func(text, known string) bool {
		_, ok := values.Nearest(text, []string{known})
		return ok
	}
	return slices.ContainsFunc(switches, func(s globalSwitch) bool {
		return l.item() && near(l.label(), s.labels[0]) || slices.ContainsFunc(l.comments, func(c string) bool { return near(c, s.comment) })
	})
}

// switchComments counts the global options whose comments the line has.
func (l line) switchComments() (count int) {
	for _, s := range switches {
		if slices.Contains(l.comments, s.comment) {
			count++
		}
	}
	return count
}

func (p *parser) readSwitches() {
	// missing has the labels of the options without a line, for which a box with more words is likely meant.
	var labels, missing []string
	for _, s := range switches {
		labels = append(labels, s.labels[0])
		if !slices.ContainsFunc(p.lines, func(l line) bool {
			own, ok := switchOf(l)
			return ok && own.comment == s.comment && !l.fenced && !l.hidden
		}) {
			missing = append(missing, s.labels[0])
		}
	}
	meansMissing := func(l line) bool {
		return (l.hasBox || l.strayTick()) && slices.ContainsFunc(missing, func(label string) bool { return strings.Contains(l.label(), label) })
	}
	setAt := map[string]line{}
	// inList is set from the heading of the global options to the end of their list.
	inList := false
	for _, l := range p.lines {
		if l.fenced || l.hidden || l.text == "" && len(l.comments) == 0 {
			continue
		}
		s, isSwitch := switchOf(l)
		switch earlier, twice := setAt[s.comment]; {
		case isSwitch && l.text == "" && !l.hasBox:
			p.problems.Errorf(p.at(l), "Put it at the end of the line that has the box.", "the comment of the option %q is on a line of its own", s.labels[0])
		case l.switchComments() > 1:
			p.problems.Errorf(p.at(l), "Give each a line of its own.", "this line has several global options")
		case isSwitch && !l.hasBox && l.strayTick():
			p.problems.Errorf(p.at(l), "Start the line with * [x].", "the tick of the option %q is not where its box belongs", s.labels[0])
		case isSwitch && twice && earlier.ticked() != l.ticked():
			p.problems.Errorf(p.at(l), "Keep one of the two lines.", "line %d says otherwise of the option %q", earlier.number, s.labels[0])
		case isSwitch:
			setAt[s.comment], *s.value(&p.block) = l, p.isTicked(l)
		case l.nearsSwitch(), meansMissing(l), inList && l.item() && !l.looksLikeVariant():
			p.problems.Errorf(p.at(l), suggest(l.label(), labels)+" `coppice ci template` prints their lines.", "this line is no global option that coppice knows")
		}
		heading := strings.HasPrefix(strings.TrimLeft(l.label(), "# "), "global config")
		inList = heading || inList && (l.item() || isSwitch)
	}
}
