package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/mirror"
)

// mostBlockers keeps a summary small when thousands of units work at once.
const mostBlockers = 12

// The ranks of blockers, most important first.
const (
	rankHalted = iota
	rankFailed
	rankRollout
	rankFailing
	rankWorking
	rankWaiting
	rankAside
)

// trail is one line of a summary: a unit or a cluster, and the object where the waiting ends.
type trail struct {
	head, end *node
	// others counts the further objects that the head waits for.
	others, waiters, rank int
}

func (g *graph) summary(unreadable error) event.Summary {
	s := event.Summary{Machines: g.pools, Removal: g.opts.Removal}
	for _, n := range g.order {
		if n.role() == event.Unit && !n.outside {
			if s.Units.Total++; n.phase == event.Ready {
				s.Units.Ready++
			}
		}
	}
	switch {
	case errors.Is(unreadable, mirror.ErrPending):
		s.Blockers = append(s.Blockers, event.Blocker{Phase: event.Working, Text: "the API server"})
	case unreadable != nil:
		s.Blockers = append(s.Blockers, event.Blocker{Phase: event.Failing, Text: "the API server: " + cause(unreadable)})
	case len(g.roots) == 0 && !g.opts.Removal:
		s.Blockers = append(s.Blockers, event.Blocker{Phase: event.Missing, Text: "a first Kustomization or HelmRelease in " + cmp.Or(g.opts.Namespace, "any namespace")})
	}
	trails := g.trails()
	s.More = max(0, len(trails)-mostBlockers)
	for _, t := range trails[:len(trails)-s.More] {
		s.Blockers = append(s.Blockers, event.Blocker{
			Object: t.end.id, Phase: t.end.phase, Text: t.text(), Waiters: t.waiters, Aside: t.rank == rankAside,
			Routine: t.end.flux != nil && (t.end.phase == event.Pending || t.end.deleting || slices.Contains([]string{untouched, applying, checking, unrecorded}, t.end.message)),
		})
	}
	if i := slices.IndexFunc(g.roots, isUndone); i >= 0 && len(s.Blockers) == 0 && !g.opts.Removal {
		s.Blockers = cycle(g.roots[i])
	}
	return s
}

// cause leaves out the URL of a request, which differs from one attempt to the next.
func cause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

// causes returns what a node is waiting for. With none, the node itself is where the waiting ends.
func (n *node) causes() []*node {
	var causes []*node
	switch {
	case n.phase == event.Ready:
		causes = slices.Clone(n.required())
	case n.phase.Halted(), n.GroupKind == Cluster:
	case n.phase == event.Pending:
		causes = slices.Clone(n.before())
	case n.applied || n.GroupKind != Kustomization:
		// What is inside may explain a wait, but a failed release knows better than its pods.
		causes = slices.DeleteFunc(slices.Clone(n.holds), func(held *node) bool {
			return n.phase == event.Failed || held.flux != nil && !slices.Contains(n.awaits, held) || held.gate == n
		})
	}
	return slices.DeleteFunc(causes, func(c *node) bool { return !c.undone })
}

// trails follows each unready target, and each unready cluster, to where the waiting ends.
func (g *graph) trails() []trail {
	from := slices.DeleteFunc(slices.Clone(g.order), func(n *node) bool { return !n.undone || n.GroupKind != Cluster })
	from = append(from, slices.DeleteFunc(slices.Clone(g.roots), func(n *node) bool { return !n.undone })...)
	var ends []*node
	reach(from, func(n *node) []*node {
		causes := n.causes()
		for _, c := range causes {
			c.waiters = append(c.waiters, n)
		}
		// What waits for the command itself blocks nothing.
		ours := n.phase == event.Pending && (g.opts.Removal || n.unasked || g.opts.Delivered && n.flux == nil)
		if len(causes) == 0 && n.phase != event.Ready && !ours {
			ends = append(ends, n)
		}
		return causes
	})

	rolling := slices.ContainsFunc(ends, func(n *node) bool { return n.progress != "" })
	var trails []trail
	index := map[*node]int{}
	for _, end := range ends {
		t := trail{head: end.unit(), end: end}
		if end.GroupKind == Cluster {
			t.head, t.end = end, g.busiest(end)
		}
		t.rank = t.ranked(rolling)
		t.waiters = countWaiters(end, t.head)
		if i, known := index[t.head]; !known {
			index[t.head], trails = len(trails), append(trails, t)
		} else if t.others = trails[i].others + 1; t.rank < trails[i].rank {
			trails[i] = t
		} else {
			trails[i].others++
		}
	}
	slices.SortFunc(trails, func(a, b trail) int {
		return cmp.Or(a.rank-b.rank, b.waiters-a.waiters, strings.Compare(a.head.id, b.head.id))
	})
	return trails
}

// countWaiters counts the unready units that wait for end, other than head. It
// runs for each end over much of the graph, so it marks nodes and keeps no set.
func countWaiters(end, head *node) (count int) {
	end.countedFor = end
	for queue := []*node{end}; len(queue) > 0; queue = queue[1:] {
		for _, n := range queue[0].waiters {
			if n.countedFor == end {
				continue
			}
			if n.countedFor, queue = end, append(queue, n); n != head && n.phase != event.Ready && n.role() == event.Unit {
				count++
			}
		}
	}
	return count
}

// unit returns the nearest unit that holds a node, or the node itself.
func (n *node) unit() *node {
	for _, above := range reach([]*node{n}, func(n *node) []*node {
		if n.parent == nil {
			return nil
		}
		return []*node{n.parent}
	}) {
		if above.role() == event.Unit {
			return above
		}
	}
	return n
}

// busiest returns the part of a cluster that most deserves a look. Of equals,
// that is the machine that had it last, and else the oldest of the first pool.
func (g *graph) busiest(n *node) *node {
	// While a machine comes or goes, those that wait for consent only wait for their turn.
	atWork := slices.ContainsFunc(n.parts(), func(part *node) bool {
		return part.GroupKind == machine && part.phase != event.Ready && part.phase != event.Pending
	})
	weight := func(part *node) int {
		switch leaf := len(part.holds) == 0; {
		case part.phase == event.Paused:
			return 5
		case part.phase == event.Failing, part.phase == event.Missing && !n.deleting:
			return 4
		case isPool(part.GroupKind) && part.reason == event.HeldReason && !atWork:
			return 4
		case part.phase == event.Ready:
			return 0
		case part == n && n.reason != "":
			return 4
		case leaf && part.phase != event.Pending && (part.GroupKind == machine || part.GroupKind == host):
			return 3
		case isPool(part.GroupKind) && part.phase != event.Pending:
			return 2
		}
		return 1
	}
	r, best := cmp.Or(g.rollouts[n.Ref], &progress{}), n
	for _, part := range n.parts() {
		if more := weight(part) - weight(best); more > 0 || more == 0 && r.focus.GroupKind == machine && part.machineOf() == r.focus {
			best = part
		}
	}
	r.focus = best.machineOf()
	return best
}

// parts returns all that a cluster holds: each pool, followed by its machines and their hosts.
func (n *node) parts() []*node {
	var parts []*node
	for _, held := range n.holds {
		parts = append(append(parts, held), held.parts()...)
	}
	return parts
}

// machineOf takes a host for its machine.
func (n *node) machineOf() Ref {
	if n.GroupKind == host && n.parent != nil && n.parent.GroupKind == machine {
		return n.parent.Ref
	}
	return n.Ref
}

func (t trail) ranked(rolling bool) int {
	switch phase := t.end.phase; {
	case phase.Halted():
		return rankHalted
	case phase == event.Failed:
		return rankFailed
	case t.head.progress != "":
		return rankRollout
	case rolling && (t.head.flapping || t.end.flapping):
		return rankAside
	case phase == event.Failing, phase == event.Missing:
		return rankFailing
	case phase == event.Pending:
		return rankWaiting
	}
	return rankWorking
}

func (t trail) text() string {
	end := t.end.describe()
	text := end.ID
	if m := t.end.machineOf(); m != t.end.Ref {
		text += " of machine " + m.Name
	} else if t.head.GroupKind != Cluster && t.head != t.end && t.end.role() != event.Release {
		text += " of unit " + t.head.Name
	}
	switch {
	case end.Phase.Halted():
		return fmt.Sprintf("%s, which is %s", text, end.Phase)
	case end.Phase == event.Deleting:
		text += " to go"
	}
	if t.head.progress != "" {
		text = t.head.progress + ", " + text
	}
	if t.others > 0 {
		text += fmt.Sprintf(" and %d more", t.others)
	}
	if detail := end.Detail(); detail != "" {
		text += ": " + detail
	}
	return text
}

// cycle names the units that wait for each other, which is all that is left when no trail has an end.
func cycle(n *node) []event.Blocker {
	var path []*node
	for !slices.Contains(path, n) {
		causes := n.causes()
		if len(causes) == 0 {
			return nil
		}
		path, n = append(path, n), causes[0]
	}
	path = append(path[slices.Index(path, n):], n)
	return []event.Blocker{{Object: n.id, Phase: event.Failing, Text: "a cycle of dependencies: " + strings.Join(ids(path), " > ")}}
}
