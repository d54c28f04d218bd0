// Package session takes the events of one command to the screen, the
// recording and the timeline. Nothing reaches any of them with a secret in it.
package session

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"coppice.dev/coppice/internal/harmless"
	"coppice.dev/coppice/internal/redact"
	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/timeline"
	"coppice.dev/coppice/internal/watch/view"
)

// Options describes a session.
type Options struct {
	// Title says which command this is.
	Title string
	// Out gets the view. With JSON it gets the events, and Err the tree of what is not ready.
	Out, Err io.Writer
	JSON     bool
	// Record and Save are the paths of the recording and of the timeline. Either may be empty.
	Record, Save string
	// Secrets are hidden wherever they occur, besides what looks like a secret.
	Secrets []string
}

// Session is safe for concurrent use. It is a progress.Screen.
type Session struct {
	opts     Options
	redactor redact.Redactor

	mu   sync.Mutex
	show func([]event.Event)
	live *view.Live
	// board outlives the view's own, for the tree.
	board    view.Board
	record   *os.File
	timeline *timeline.Timeline
	// waiting is what each scope last said it was waiting for.
	waiting map[string]string
	closed  bool
	// lost is the first failure to write the recording.
	lost error
}

// Open starts a session. A file that cannot be written is an error now, and not an hour later.
func Open(opts Options) (*Session, error) {
	s, err := prepare(opts)
	if err != nil {
		return nil, err
	}
	s.Emit(event.Event{Type: event.Start, Format: event.Format, Message: opts.Title})
	if s.live != nil {
		go s.tick()
	}
	return s, nil
}

func prepare(opts Options) (*Session, error) {
	s := &Session{opts: opts, redactor: redact.New(opts.Secrets...), waiting: map[string]string{}}
	switch terminal := view.AsTerminal(opts.Out); {
	case opts.JSON:
		s.show = func(events []event.Event) { _ = event.Write(opts.Out, events) } // as with any view, the work goes on
	case terminal != nil:
		s.live = view.NewLive(*terminal)
		s.show = s.live.Show
	default:
		s.show = view.NewLines(opts.Out).Show
	}
	if opts.Save != "" {
		if err := checkSave(opts.Save, opts.Record); err != nil {
			return nil, err
		}
		s.timeline = &timeline.Timeline{}
	}
	if opts.Record != "" {
		var err error
		if s.record, err = os.Create(opts.Record); err != nil {
			return nil, fmt.Errorf("cannot record to %s: %w\nGive --record a file in a directory that you can write to", opts.Record, errors.Unwrap(err))
		}
	}
	return s, nil
}

func (s *Session) tick() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for now := range ticker.C {
		s.mu.Lock()
		closed := s.closed
		if !closed {
			s.live.Tick(now)
		}
		if s.mu.Unlock(); closed {
			return
		}
	}
}

// Emit gives some events the present time, and passes them on.
func (s *Session) Emit(events ...event.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emit(events...)
}

func (s *Session) emit(events ...event.Event) {
	now := time.Now().Truncate(time.Microsecond)
	for i := range events {
		events[i].Time = now
	}
	s.pass(events)
}

func (s *Session) pass(given []event.Event) {
	if s.closed {
		return
	}
	events := make([]event.Event, len(given))
	for i, e := range given {
		events[i] = e.Redacted(s.redactor)
		s.board.Add(events[i])
		if s.timeline != nil {
			s.timeline.Add(events[i])
		}
	}
	// The recording comes first, so that it has all that the screen had when the process is killed.
	if s.record != nil && s.lost == nil {
		s.lost = event.Write(s.record, events)
	}
	s.show(events)
}

// Step announces the next step.
func (s *Session) Step(about, text string) { s.say(event.Step, about, text) }

// Note records a fact under the current step.
func (s *Session) Note(about, text string) { s.say(event.Note, about, text) }

// Waiting says what the current step awaits, or with no text that the wait is over.
func (s *Session) Waiting(about, text string) { s.say(event.Waiting, about, text) }

func (s *Session) say(kind event.Type, about, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case kind != event.Waiting:
		delete(s.waiting, about)
	case s.waiting[about] == text:
		return
	default:
		s.waiting[about] = text
	}
	s.emit(event.Event{Type: kind, Scope: about, Message: text})
}

// Close ends the session with the command's result. After a failure it prints
// what is not ready. It returns the result, fit to print, with any failure to write the files.
func (s *Session) Close(result error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	end := event.Event{Type: event.End}
	if result != nil {
		end.Message = result.Error()
		if clean := harmless.Lines(s.redactor.Text(end.Message)); clean != end.Message {
			result = errors.New(clean)
		}
	}
	s.emit(end)
	return errors.Join(result, s.finish(result != nil))
}

func (s *Session) finish(failed bool) error {
	s.closed = true
	if failed && s.opts.JSON {
		s.board.Tree(s.opts.Err)
	} else if failed {
		s.board.Tree(s.opts.Out)
	}
	var errs []error
	if s.record != nil {
		if err := errors.Join(s.lost, s.record.Close()); err != nil {
			errs = append(errs, fmt.Errorf("the recording %s is incomplete: %w", s.opts.Record, err))
		}
	}
	if s.timeline != nil {
		errs = append(errs, save(s.opts.Save, s.timeline))
	}
	return errors.Join(errs...)
}
