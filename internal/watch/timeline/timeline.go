// Package timeline draws events as one HTML page that needs neither a network nor scripts.
package timeline

import (
	"slices"
	"time"

	"coppice.dev/coppice/internal/watch/event"
)

// Timeline gathers events. The zero value is empty.
type Timeline struct {
	title      string
	start, end time.Time
	ended      bool
	failure    string
	steps      []event.Event
	// parts are in the order that they began. following holds each scope's latest.
	parts     []*part
	following map[string]*part
}

// part is one scope, from when it is followed until it is left.
type part struct {
	// step is the one that it began in.
	scope, step string
	start, end  time.Time
	left        bool
	rows        map[string]*row
	order       []*row
}

// row is one object's history.
type row struct {
	event.Object
	part *part
	// spans are the times when it was not ready. The last has no end while that goes on.
	spans []span
	// held is all that it has ever contained.
	held []string
	// critical is set on the critical path, and link for those of its rows that are not just a part of another.
	critical, link bool
}

type span struct {
	start, end time.Time
	phase      event.Phase
	detail     string
	flap       bool
}

// Add takes in one event.
func (t *Timeline) Add(e event.Event) {
	if t.following == nil {
		t.start, t.following = e.Time, map[string]*part{}
	}
	if e.Time.After(t.end) {
		t.end = e.Time
	}
	switch e.Type {
	case event.Start:
		t.title = e.Message
	case event.End:
		t.ended, t.failure = true, e.Message
	case event.Step:
		t.steps = append(t.steps, e)
	case event.Follow:
		delete(t.following, e.Scope)
		t.part(e)
	case event.Leave:
		p := t.part(e)
		p.end, p.left = e.Time, true
	case event.Changed:
		t.part(e).change(e.Time, *e.Object)
	}
}

func (t *Timeline) part(e event.Event) *part {
	p := t.following[e.Scope]
	if p == nil {
		p = &part{scope: e.Scope, start: e.Time, rows: map[string]*row{}}
		if len(t.steps) > 0 {
			p.step = t.steps[len(t.steps)-1].Message
		}
		t.following[e.Scope], t.parts = p, append(t.parts, p)
	}
	return p
}

func (p *part) change(now time.Time, o event.Object) {
	r := p.rows[o.ID]
	if r == nil {
		r = &row{part: p}
		p.rows[o.ID], p.order = r, append(p.order, r)
	}
	r.Object = o
	for _, id := range o.Contains {
		if !slices.Contains(r.held, id) {
			r.held = append(r.held, id)
		}
	}
	if last := len(r.spans) - 1; last >= 0 && r.spans[last].end.IsZero() {
		if open := r.spans[last]; open.phase == o.Phase && open.detail == o.Detail() {
			return
		}
		r.spans[last].end = now
	}
	if !o.Phase.Over() {
		r.spans = append(r.spans, span{start: now, phase: o.Phase, detail: o.Detail(), flap: o.Flapping})
	}
}

// close ends what was still going on when its part was left, or the recording stopped.
func (t *Timeline) close() {
	for _, p := range t.parts {
		if !p.left {
			p.end = t.end
		}
		for _, r := range p.order {
			if last := len(r.spans) - 1; last >= 0 && r.spans[last].end.IsZero() {
				r.spans[last].end = p.end
			}
		}
	}
}

// waits reports whether a span is time spent on something other than the object's own work.
func (s span) waits() bool { return s.phase == event.Pending || s.phase.Halted() }

// done is when the object was first through. It is zero if nothing was ever expected of it.
func (r *row) done() time.Time {
	for _, s := range slices.Backward(r.spans) {
		if !s.flap {
			return s.end
		}
	}
	return time.Time{}
}

// began is when it stopped waiting.
func (r *row) began() time.Time {
	for _, s := range r.spans {
		if !s.waits() && !s.flap {
			return s.start
		}
	}
	return r.done()
}
