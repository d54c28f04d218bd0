package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/harmless"
	"coppice.dev/coppice/internal/watch/event"
)

// style is a terminal's code for it. Colour only repeats what the words say.
type style string

const (
	normal style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func styleOf(phase event.Phase) style {
	switch {
	case phase.Halted():
		return yellow
	case phase.Troubled(), phase == event.Missing:
		return red
	case phase == event.Pending:
		return faint
	}
	return cyan
}

type span struct {
	style style
	text  string
}

type line []span

func (l line) columns() int {
	total := 0
	for _, s := range l {
		total += columns(s.text)
	}
	return total
}

func (l line) fit(room int) line {
	fitted := make(line, len(l))
	for i, s := range l {
		fitted[i] = span{s.style, Fit(s.text, room)}
		room -= columns(fitted[i].text)
	}
	return fitted
}

func (l line) render(color bool) string {
	var text strings.Builder
	for _, s := range l {
		if color && s.style != normal {
			fmt.Fprintf(&text, "\x1b[%sm%s\x1b[0m", s.style, s.text)
		} else {
			text.WriteString(s.text)
		}
	}
	return strings.TrimRight(text.String(), " ")
}

const (
	barColumns = 20
	// tallestPanel leaves most of a tall window to the lines that stay.
	tallestPanel = 30
)

// panel lays out what is going on now. Scopes share the rows evenly.
func (b *Board) panel(width, height int) []line {
	height = min(height, tallestPanel)
	var lines []line
	for _, name := range slices.Sorted(maps.Keys(b.waiting)) {
		lines = append(lines, line{{normal, fmt.Sprintf("[%s]   %s", clock(b.now.Sub(b.start)), scoped(name, b.waiting[name]))}})
	}
	scopes := slices.DeleteFunc(slices.Clone(b.scopes), func(s *scope) bool { return s.left || s.summary == nil })
	for i, s := range scopes {
		lines = append(lines, b.scopePanel(s, width, (height-len(lines))/(len(scopes)-i))...)
	}
	lines = lines[:max(0, min(len(lines), height))]
	for i := range lines {
		lines[i] = lines[i].fit(width)
	}
	return lines
}

func (b *Board) scopePanel(s *scope, width, height int) []line {
	head := line{{normal, "[" + clock(b.now.Sub(b.start)) + "] "}, {bold, scoped(s.name, counts(s.summary))}}
	if units := s.summary.Units; !s.summary.Removal && units.Total > 0 && head.columns()+2+barColumns/2 <= width {
		size := min(barColumns, width-head.columns()-2)
		full := min(size, max(0, size*units.Ready/units.Total))
		head = append(head, span{green, "  " + strings.Repeat("█", full)}, span{faint, strings.Repeat("░", size-full)})
	}
	lines := []line{head}
	if height > 3 {
		lines = []line{nil, head}
	}

	// What only works shows in the table, unless it comes first. An aside is never crowded out.
	for i, blocker := range s.summary.Blockers {
		most, look, mark := 1, styleOf(blocker.Phase), span{normal, "  "}
		switch {
		case blocker.Aside:
			look = faint
		case i == 0:
			most, mark = 3, span{bold, "> "}
		case !blocker.Phase.Troubled() && blocker.Phase != event.Missing || len(lines) > height/2:
			continue
		}
		for _, text := range wrap(harmless.Words(Sentence(blocker)), width-2, most) {
			lines, mark = append(lines, line{mark, {look, text}}), span{normal, "  "}
		}
	}
	lines = append(lines, b.table(s, width, height-len(lines))...)
	return lines[:max(0, min(len(lines), height))]
}

// table lists what is at work or in trouble, and counts the units that only wait.
func (b *Board) table(s *scope, width, height int) []line {
	var active []*entry
	var idle []string
	for _, o := range s.unready() {
		if o.Phase != event.Pending {
			active = append(active, o)
		} else if o.Role == event.Unit {
			idle = append(idle, o.Name)
		}
	}
	urgency := func(o *entry) int {
		switch {
		case o.Flapping:
			return 3
		case o.Phase.Troubled():
			return 0
		case o.Role == event.Machine:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(active, func(a, b *entry) int { return urgency(a) - urgency(b) })

	var footer []line
	if len(idle) > 0 {
		footer = append(footer, line{{faint, fmt.Sprintf("  %s waiting: %s", several(len(idle), "unit"), harmless.Words(strings.Join(idle[:min(len(idle), width)], ", ")))}})
	}
	room := height - 2 - len(footer)
	if room < 2 || len(active) == 0 {
		return footer
	}
	if len(active) > room {
		footer = slices.Insert(footer, 0, line{{faint, fmt.Sprintf("  and %d more", len(active)-room+1)}})
		active = active[:room-1]
	}

	// A narrow window leaves out the namespace.
	names, widest := make([]string, len(active)), len("OBJECT")
	for i, o := range active {
		if names[i] = harmless.Words(o.ID); width < 120 {
			names[i] = harmless.Words(o.Kind + "/" + o.Name)
		}
		widest = max(widest, columns(names[i]))
	}
	widest = min(widest, width/2)
	lines := []line{nil, {{faint, fmt.Sprintf("  %-9s %6s  %s  MESSAGE", "STATE", "FOR", pad("OBJECT", widest))}}}
	for i, o := range active {
		lines = append(lines, line{
			{styleOf(o.Phase), "  " + pad(harmless.Words(string(o.Phase)), 9)},
			{normal, fmt.Sprintf(" %6s  %s  ", clock(b.now.Sub(o.since)), pad(abridge(names[i], widest), widest))},
			{faint, harmless.Words(o.Detail())},
		})
	}
	return append(lines, footer...)
}
