package view

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/harmless"
	"coppice.dev/coppice/internal/watch/event"
)

// mostNames is how many waiting units a tree names in one line.
const mostNames = 8

// branch is one line of a tree.
type branch struct {
	label, phase, detail string
	below                []*branch
	// idle names the objects under it that only wait.
	idle []string
}

// twig is a branch in its place. first goes before it, and rest before the lines below it.
type twig struct {
	*branch
	first, rest string
}

// narrowestMessage is the least room worth giving messages a column of their own.
const narrowestMessage = 50

// Tree prints what is not ready, each object under what waits for it or holds it. It prints nothing if all is ready.
func (b *Board) Tree(out io.Writer) {
	width := math.MaxInt
	if terminal := AsTerminal(out); terminal != nil {
		width, _ = terminal.Size()
	}
	for _, s := range b.scopes {
		twigs := []twig{{branch: &branch{label: "NOT READY", phase: "STATE", detail: "MESSAGE"}}}
		if s.name != "" {
			twigs[0].label += " IN " + harmless.Words(s.name)
		}
		for _, top := range s.forest() {
			twigs = top.flatten(twigs, "", "")
		}
		if len(twigs) > 1 {
			fmt.Fprintf(out, "\n%s\n\n", strings.Join(layOut(twigs, width-1), "\n"))
		}
	}
}

// layOut makes a table if there is room, and otherwise puts each message under its object.
func layOut(twigs []twig, width int) []string {
	widest := 0
	for _, t := range twigs {
		if t.phase != "" {
			widest = max(widest, columns(t.first+t.label))
		}
	}
	narrow := width-widest < narrowestMessage
	var lines []string
	for i, t := range twigs {
		var head, margin string
		detail := t.detail
		switch {
		case t.phase == "", narrow && i == 0:
			lines = append(lines, Fit(t.first+t.label, width))
			continue
		case narrow:
			lines = append(lines, Fit(t.first+abridge(t.label, width-columns(t.first)), width))
			if margin = t.rest + "  "; len(t.below) > 0 {
				margin = t.rest + "│ "
			}
			head, detail = margin, strings.TrimSuffix(t.phase+": "+detail, ": ")
		default:
			head = pad(t.first+t.label, widest) + "  " + pad(t.phase, 9) + "  "
			margin = pad(t.rest, columns(head))
		}
		for _, text := range wrap(detail, max(narrowestMessage/2, width-columns(head)), math.MaxInt) {
			lines, head = append(lines, strings.TrimRight(head+text, " ")), margin
		}
	}
	return lines
}

func (s *scope) forest() []*branch {
	unready := s.unready()
	awaited, held := map[string]bool{}, map[string]bool{}
	for _, o := range unready {
		for _, id := range o.DependsOn {
			awaited[id] = awaited[id] || o.Phase == event.Pending
		}
		for _, id := range o.Contains {
			held[id] = true
		}
	}
	var tops []*branch
	var idle []string
	shown := map[string]bool{}
	// The later rounds find what waits in a cycle.
	for _, isTop := range []func(id string) bool{
		func(id string) bool { return !awaited[id] && !held[id] },
		func(id string) bool { return !held[id] },
		func(string) bool { return true },
	} {
		for _, o := range unready {
			if shown[o.ID] || !isTop(o.ID) {
				continue
			}
			if top := s.grow(o, shown); len(top.below) == 0 && o.Phase == event.Pending && o.Role == event.Unit && len(tops) > 0 {
				idle = append(append(idle, o.Name), top.idle...)
			} else {
				tops = append(tops, top)
			}
		}
	}
	return append(tops, idleBranch(idle)...)
}

// grow puts under an object what it holds. Under one that waits it puts the ends of its chains of dependencies, and the links in one line.
func (s *scope) grow(o *entry, shown map[string]bool) *branch {
	shown[o.ID] = true
	b := &branch{label: harmless.Words(o.ID), phase: harmless.Words(string(o.Phase)), detail: harmless.Words(o.Detail())}
	if o.Phase == event.Pending {
		for queue := slices.Clone(o.DependsOn); len(queue) > 0; queue = queue[1:] {
			switch next := s.objects[queue[0]]; {
			case next == nil || shown[next.ID]:
			case next.Phase == event.Pending || next.Phase.Over():
				shown[next.ID], queue = true, append(queue, next.DependsOn...)
				if next.Phase == event.Pending {
					b.idle = append(b.idle, next.Name)
				}
			default:
				b.below = append(b.below, s.grow(next, shown))
			}
		}
	}
	for _, id := range o.Contains {
		if next := s.objects[id]; next != nil && !shown[id] && !next.Phase.Over() {
			b.below = append(b.below, s.grow(next, shown))
		}
	}
	return b
}

func idleBranch(names []string) []*branch {
	if len(names) == 0 {
		return nil
	}
	text := strings.Join(names[:min(len(names), mostNames)], ", ")
	if len(names) > mostNames {
		text += ", …"
	}
	return []*branch{{label: fmt.Sprintf("%d more waiting: %s", len(names), harmless.Words(text))}}
}

func (b *branch) flatten(twigs []twig, first, rest string) []twig {
	twigs = append(twigs, twig{b, first, rest})
	below := slices.Concat(b.below, idleBranch(b.idle))
	for i, next := range below {
		if i == len(below)-1 {
			twigs = next.flatten(twigs, rest+"└─ ", rest+"   ")
		} else {
			twigs = next.flatten(twigs, rest+"├─ ", rest+"│  ")
		}
	}
	return twigs
}
