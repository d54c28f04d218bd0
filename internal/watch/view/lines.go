package view

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"time"

	"coppice.dev/coppice/internal/watch/event"
)

// Lines shows events as timestamped lines, for a pipe or a log. It says each thing once.
type Lines struct {
	out       io.Writer
	board     Board
	announced map[string]bool
	// narrated is set for a command that says itself which units it is waiting for.
	narrated bool
	// said holds what has been said of objects that have not been ready since, by scope and ID.
	said map[[2]string]map[string]bool
}

// NewLines returns Lines that write to out.
func NewLines(out io.Writer) *Lines {
	return &Lines{out: out, announced: map[string]bool{}, said: map[[2]string]map[string]bool{}}
}

// Show prints the events of one moment.
func (l *Lines) Show(events []event.Event) {
	// An object that a blocker names needs no line of its own.
	named := map[string]bool{}
	for _, e := range events {
		if e.Type == event.Summed {
			for _, b := range e.Summary.Blockers {
				named[b.Object] = true
			}
		}
	}
	var text bytes.Buffer
	for _, e := range events {
		lasting := l.board.lasting(e, l.announced)
		var news []string
		switch e.Type {
		case event.Step:
			l.narrated = true
		case event.Summed:
			news = l.summary(e)
		case event.Changed:
			news = l.change(e, l.board.Add(e), named[e.Object.ID])
		case event.Waiting:
			if e.Message != "" {
				news = []string{e.Message}
			}
		}
		if e.Type != event.Changed {
			l.board.Add(e)
		}
		for i := range news {
			news[i] = "  " + scoped(e.Scope, news[i])
		}
		for _, line := range append(news, lasting...) {
			fmt.Fprintf(&text, "%s [%s] %s\n", e.Time.Format(time.TimeOnly), clock(e.Time.Sub(l.board.start)), line)
		}
	}
	_, _ = text.WriteTo(l.out) // a deployment goes on without its log
}

func (l *Lines) change(e event.Event, previous *event.Object, named bool) []string {
	o, key := e.Object, [2]string{e.Scope, e.Object.ID}
	listed := o.Role == event.Unit || o.Role == event.Machine
	switch {
	case o.Phase.Over():
		if previous == nil || previous.Phase == o.Phase || previous.Flapping || o.Message != "" {
			return nil
		}
		if delete(l.said, key); listed || previous.Phase.Halted() {
			return []string{fmt.Sprintf("%s is %s", o.ID, o.Phase)}
		}
	case previous != nil && previous.Phase.Halted() && !o.Phase.Halted():
		delete(l.said, key)
		return []string{fmt.Sprintf("%s is no longer %s", o.ID, previous.Phase)}
	case o.Phase.Troubled() && l.isNew(key, o.Detail()) && !named:
		line := fmt.Sprintf("%s is %s", o.ID, o.Phase)
		if o.Flapping {
			line = "meanwhile, " + line
		}
		if o.Detail() != "" {
			line += ": " + o.Detail()
		}
		return []string{line}
	}
	return nil
}

func (l *Lines) summary(e event.Event) []string {
	var lines []string
	before := l.board.scope(e.Scope).summary
	if before == nil && (len(e.Summary.Blockers) > 0 || e.Summary.Units.Ready < e.Summary.Units.Total) {
		lines = append(lines, counts(e.Summary))
	}
	for i, b := range e.Summary.Blockers {
		if b.Routine && l.narrated || i > 0 && unreachable(e.Summary) {
			continue
		}
		// A second outage is news, although its words are those of the first.
		known := before != nil && slices.ContainsFunc(before.Blockers, func(old event.Blocker) bool { return old.Text == b.Text })
		if fresh := l.isNew([2]string{e.Scope, b.Object}, b.Text); fresh || !known && i == 0 && b.Object == "" {
			lines = append(lines, Sentence(b))
		}
	}
	if before != nil && unreachable(before) && !unreachable(e.Summary) {
		lines = slices.Insert(lines, 0, "the API server answers again")
	}
	return lines
}

func unreachable(s *event.Summary) bool {
	return len(s.Blockers) > 0 && s.Blockers[0].Object == "" && s.Blockers[0].Phase == event.Failing
}

func (l *Lines) isNew(key [2]string, text string) bool {
	if l.said[key] == nil {
		l.said[key] = map[string]bool{}
	}
	said := l.said[key][text]
	l.said[key][text] = true
	return !said
}
