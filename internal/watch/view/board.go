// Package view shows events to a person: as a panel that is redrawn on a
// terminal, as lines anywhere else, and as a tree of what is not ready.
package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"coppice.dev/coppice/internal/watch/event"
)

// Board is the state that some events have led to. The zero value is empty.
type Board struct {
	start, now time.Time
	// scopes are those being followed, and those whose work failed.
	scopes []*scope
	// waiting holds the command's own words for what it awaits, by scope.
	waiting map[string]string
}

type scope struct {
	name    string
	left    bool
	objects map[string]*entry
	// order is that of first appearance.
	order   []string
	summary *event.Summary
}

type entry struct {
	event.Object
	// since is when its phase began.
	since time.Time
}

// Add takes in one event. For a change, it returns the object's previous state, if it had one.
func (b *Board) Add(e event.Event) (previous *event.Object) {
	if b.now = e.Time; b.waiting == nil {
		b.start, b.waiting = e.Time, map[string]string{}
	}
	switch e.Type {
	case event.Step, event.Note:
		delete(b.waiting, e.Scope)
	case event.Waiting:
		if b.waiting[e.Scope] = e.Message; e.Message == "" {
			delete(b.waiting, e.Scope)
		}
	case event.Follow, event.Leave:
		if e.Message != "" {
			b.scope(e.Scope).left = true
		} else if b.scopes = slices.DeleteFunc(b.scopes, func(s *scope) bool { return s.name == e.Scope }); e.Type == event.Follow {
			b.scope(e.Scope)
		}
	case event.Summed:
		b.scope(e.Scope).summary = e.Summary
	case event.Changed:
		s, now := b.scope(e.Scope), &entry{*e.Object, e.Time}
		if was := s.objects[now.ID]; was == nil {
			s.order = append(s.order, now.ID)
		} else if previous = &was.Object; was.Phase == now.Phase {
			now.since = was.since
		}
		s.objects[now.ID] = now
	}
	return previous
}

func (b *Board) scope(name string) *scope {
	if i := slices.IndexFunc(b.scopes, func(s *scope) bool { return s.name == name }); i >= 0 {
		return b.scopes[i]
	}
	s := &scope{name: name, objects: map[string]*entry{}}
	b.scopes = append(b.scopes, s)
	return s
}

// unready returns the objects that something is still expected of.
func (s *scope) unready() []*entry {
	var entries []*entry
	for _, id := range s.order {
		if o := s.objects[id]; !o.Phase.Over() {
			entries = append(entries, o)
		}
	}
	return entries
}

func counts(s *event.Summary) string {
	if s.Removal {
		return fmt.Sprintf("left: %s, %s", several(s.Units.Total, "unit"), several(s.Machines.Total, "machine"))
	}
	var parts []string
	if s.Units.Total > 0 || s.Machines.Total == 0 {
		parts = append(parts, fmt.Sprintf("%d of %s", s.Units.Ready, several(s.Units.Total, "unit")))
	}
	if s.Machines.Total > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s", s.Machines.Ready, several(s.Machines.Total, "machine")))
	}
	return strings.Join(parts, " and ") + " ready"
}

func several(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Sentence says what a blocker is, and how much hangs on it.
func Sentence(b event.Blocker) string {
	switch {
	case b.Aside:
		return "meanwhile, unready again: " + b.Text
	case b.Waiters == 1:
		return "1 unit is waiting for " + b.Text
	case b.Waiters > 1:
		return fmt.Sprintf("%d units are waiting for %s", b.Waiters, b.Text)
	}
	return "waiting for " + b.Text
}

// lasting returns the lines of an event that stay on any screen.
func (b *Board) lasting(e event.Event, announced map[string]bool) []string {
	switch e.Type {
	case event.Step:
		return []string{scoped(e.Scope, e.Message)}
	case event.Note:
		return []string{"  " + scoped(e.Scope, e.Message)}
	case event.Leave:
		if s := b.scope(e.Scope).summary; s != nil && !s.Removal && e.Message == "" {
			return []string{"  " + scoped(e.Scope, counts(s))}
		}
	case event.Changed:
		// Sylva gives the message to a unit's Kustomization, and to its HelmRelease too.
		key := strings.Join([]string{e.Scope, e.Object.Namespace, e.Object.Name, e.Object.ReadyMessage}, "/")
		if e.Object.ReadyMessage == "" || announced[key] {
			return nil
		}
		announced[key] = true
		var lines []string
		for line := range strings.Lines(e.Object.ReadyMessage) {
			lines = append(lines, "  "+scoped(e.Scope, e.Object.Name+": "+line))
		}
		return lines
	}
	return nil
}
