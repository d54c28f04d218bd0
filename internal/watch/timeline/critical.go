package timeline

import (
	"slices"
	"time"

	"coppice.dev/coppice/internal/watch/event"
)

// markCritical marks the chain that set the length of the run: what finished
// last, what that waited for longest, and so on back through earlier parts.
func (t *Timeline) markCritical() {
	for until, left := t.end, slices.Clone(t.parts); ; {
		left = slices.DeleteFunc(left, func(p *part) bool { return p.end.After(until) })
		if len(left) == 0 {
			return
		}
		p := slices.MaxFunc(left, func(a, b *part) int { return a.end.Compare(b.end) })
		p.markCritical()
		until, left = p.start, slices.DeleteFunc(left, func(other *part) bool { return other == p })
	}
}

func (p *part) markCritical() {
	// Of those that finished together, the chain starts at one that none of the others waited for.
	awaited := map[string]bool{}
	for _, r := range p.order {
		for _, id := range slices.Concat(r.DependsOn, r.held) {
			awaited[id] = awaited[id] || !r.done().IsZero()
		}
	}
	ends := slices.Clone(p.order)
	slices.SortStableFunc(ends, func(a, b *row) int {
		switch {
		case awaited[a.ID] == awaited[b.ID]:
			return 0
		case awaited[a.ID]:
			return 1
		}
		return -1
	})
	for r := last(ends, p.end); r != nil; r = last(p.find(r.DependsOn), r.done()) {
		r.critical = true
		p.markInside(r)
	}
}

// markInside marks what a row was busy with: the last thing in it to finish, and for a machine those before it.
func (p *part) markInside(r *row) {
	inside := slices.DeleteFunc(p.inside(r), func(held *row) bool { return !held.done().After(r.began()) || !held.drawn() })
	for held := last(inside, r.done()); held != nil; held = last(inside, held.began()) {
		held.critical = true
	}
}

// inside returns all that a row has held, directly or not.
func (p *part) inside(r *row) []*row {
	found, seen := []*row{r}, map[*row]bool{r: true}
	for i := 0; i < len(found); i++ {
		for _, held := range p.find(found[i].held) {
			if !seen[held] {
				seen[held], found = true, append(found, held)
			}
		}
	}
	return found[1:]
}

func (p *part) find(ids []string) []*row {
	var rows []*row
	for _, id := range ids {
		if r := p.rows[id]; r != nil {
			rows = append(rows, r)
		}
	}
	return rows
}

// last returns the unmarked row that was done last, but no later than some time.
func last(rows []*row, until time.Time) *row {
	var found *row
	for _, r := range rows {
		if done := r.done(); !r.critical && !done.IsZero() && !done.After(until) && (found == nil || done.After(found.done())) {
			found = r
		}
	}
	return found
}

// drawn reports whether a row is worth a line: a unit or a machine that did something, and anything else that had trouble.
func (r *row) drawn() bool {
	if r.Role == event.Unit || r.Role == event.Machine {
		return len(r.spans) > 0
	}
	return r.critical && r.Role == event.Source || slices.ContainsFunc(r.spans, func(s span) bool { return s.phase.Troubled() })
}
