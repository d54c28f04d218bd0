package timeline

import (
	"cmp"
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
		r.critical, r.link = true, true
		p.markInside(r)
	}
}

// markInside marks what a row was busy with: what was at work in it latest, what was at work before that, and so on.
func (p *part) markInside(r *row) {
	inside := slices.DeleteFunc(p.inside(r), func(held *row) bool { return !held.done().After(r.began()) || !held.drawn() })
	for until := r.done(); ; {
		if inside = slices.DeleteFunc(inside, func(held *row) bool { return !held.began().Before(until) }); len(inside) == 0 {
			return
		}
		// A unit may be through before its machine is, so time after that does not count.
		early := func(held *row) time.Duration { return max(0, until.Sub(held.done())) }
		held := slices.MinFunc(inside, func(a, b *row) int { return cmp.Or(cmp.Compare(early(a), early(b)), a.began().Compare(b.began())) })
		if held.critical, until = true, held.began(); held.Role != event.Machine {
			continue
		}
		// Pools roll side by side, so a machine has waited only for those of its own.
		held.link = true
		if i := slices.IndexFunc(p.order, func(pool *row) bool { return slices.Contains(pool.held, held.ID) }); i >= 0 {
			inside = slices.DeleteFunc(inside, func(other *row) bool { return !slices.Contains(p.order[i].held, other.ID) })
		}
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
		if done := r.done(); !r.link && !done.IsZero() && !done.After(until) && (found == nil || done.After(found.done())) {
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
