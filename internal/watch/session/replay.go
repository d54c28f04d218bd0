package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"coppice.dev/coppice/internal/harmless"
	"coppice.dev/coppice/internal/watch/event"
)

// longestLull is the most that a replay waits between two events.
const longestLull = 2 * time.Second

// ReplayOptions describes a replay.
type ReplayOptions struct {
	Recording string
	// Out, Err and JSON are as in Options. With Save, nothing is played.
	Out, Err io.Writer
	JSON     bool
	Save     string
	// Speed is how many times faster than life it plays. Zero means without a pause.
	Speed float64
}

// Replay shows a recording as its command did. How that command ended is told on Err, and is no error.
func Replay(ctx context.Context, opts ReplayOptions) error {
	file, err := os.Open(opts.Recording)
	if err != nil {
		return fmt.Errorf("cannot replay %s: %w", opts.Recording, errors.Unwrap(err))
	}
	defer file.Close()
	if opts.Save != "" {
		if err := checkSave(opts.Save, opts.Recording); err != nil {
			return err
		}
		opts.Out, opts.Speed = io.Discard, 0
	}
	s, err := prepare(Options{Out: opts.Out, Err: opts.Err, JSON: opts.JSON, Save: opts.Save})
	if err != nil {
		return err
	}
	var last event.Event
	err = event.Read(file, func(events []event.Event) error {
		if opts.Speed > 0 && !last.Time.IsZero() {
			select {
			case <-ctx.Done():
			case <-time.After(time.Duration(min(float64(events[0].Time.Sub(last.Time))/opts.Speed, float64(longestLull)))):
			}
		}
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		s.pass(events)
		last = events[len(events)-1].Redacted(s.redactor)
		return nil
	})
	if s.live != nil && last.Type != event.End {
		s.live.Show([]event.Event{{Type: event.End, Time: last.Time}})
	}
	cut := errors.Is(err, event.ErrCut)
	if err != nil && !cut {
		return fmt.Errorf("cannot replay %s: %w", opts.Recording, err)
	}
	if err := s.finish(cut || last.Message != ""); err != nil {
		return err
	}
	if cut {
		fmt.Fprintf(opts.Err, "warning: the recording is cut off at %s: its command was killed, or still runs\n", last.Time.Format(time.TimeOnly))
	} else if last.Message != "" {
		fmt.Fprintf(opts.Err, "The recorded command failed: %s\n", harmless.Words(last.Message))
	}
	return nil
}
