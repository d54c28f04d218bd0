package view

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/watch/event"
)

// mostNames is how many waiting units a tree names in one line.
const mostNames = 8

// branch is one line of a tree.
type branch struct {
	label, phase, detail string
	below                []*branch
}

// Tree prints what is not ready, each object under what waits for it or holds it. It prints nothing if all is ready.
func (b *Board) Tree(out io.Writer) {
	for _, s := range b.scopes {
		var rows [][3]string
		for _, top := range s.forest() {
			rows = top.flatten(rows, "", "")
		}
		if len(rows) == 0 {
			continue
		}
		rows = slices.Insert(rows, 0, [3]string{"NOT READY", "STATE", "MESSAGE"})
		if s.name != "" {
			rows[0][0] += " IN " + Plain(s.name)
		}
		widest := 0
		for _, row := range rows {
			if row[1] != "" {
				widest = max(widest, columns(row[0]))
			}
		}
		fmt.Fprintln(out)
		for _, row := range rows {
			if row[1] == "" {
				fmt.Fprintln(out, row[0])
			} else {
				fmt.Fprintln(out, strings.TrimRight(pad(row[0], widest)+"  "+pad(row[1], 9)+"  "+row[2], " "))
			}
		}
		fmt.Fprintln(out)
	}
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
				idle = append(idle, o.Name)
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
	b := &branch{label: Plain(o.ID), phase: Plain(string(o.Phase)), detail: Plain(o.Detail())}
	var idle []string
	if o.Phase == event.Pending {
		for queue := slices.Clone(o.DependsOn); len(queue) > 0; queue = queue[1:] {
			switch next := s.objects[queue[0]]; {
			case next == nil || shown[next.ID]:
			case next.Phase == event.Pending || next.Phase.Over():
				shown[next.ID], queue = true, append(queue, next.DependsOn...)
				if next.Phase == event.Pending {
					idle = append(idle, next.Name)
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
	b.below = append(b.below, idleBranch(idle)...)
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
	return []*branch{{label: fmt.Sprintf("%d more waiting: %s", len(names), Plain(text))}}
}

func (b *branch) flatten(rows [][3]string, first, rest string) [][3]string {
	rows = append(rows, [3]string{first + b.label, b.phase, b.detail})
	for i, next := range b.below {
		if i == len(b.below)-1 {
			rows = next.flatten(rows, rest+"└─ ", rest+"   ")
		} else {
			rows = next.flatten(rows, rest+"├─ ", rest+"│  ")
		}
	}
	return rows
}
