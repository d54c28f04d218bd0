package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// watchdog ends a request whose server has been silent for too long. Time that
// the caller takes to give or to take a body does not count.
type watchdog struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	patience time.Duration
	timer    *time.Timer

	mu sync.Mutex
	// answered is set once the response has the timer. The request's body may still be read after that.
	answered bool
}

func newWatchdog(ctx context.Context, patience time.Duration) *watchdog {
	w := &watchdog{patience: patience}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(patience, func() { w.cancel(fmt.Errorf("nothing arrived for %s", patience)) })
	return w
}

// awaitAnswer starts or stops the clock, until there is an answer.
func (w *watchdog) awaitAnswer(waiting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.answered:
	case waiting:
		w.timer.Reset(w.patience)
	default:
		w.timer.Stop()
	}
}

func (w *watchdog) answer() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answered = true
	w.timer.Stop()
}

func (w *watchdog) explain(err error) error {
	if cause := context.Cause(w.ctx); cause != nil {
		return cause
	}
	return err
}

// sent is a request's body. The server has the turn between two reads.
type sent struct {
	io.ReadCloser
	*watchdog
}

func (s sent) Read(p []byte) (int, error) {
	s.awaitAnswer(false)
	defer s.awaitAnswer(true)
	return s.ReadCloser.Read(p)
}

// received is a response's body. The server has the turn during a read.
type received struct {
	body io.ReadCloser
	*watchdog
}

func (r received) Read(p []byte) (int, error) {
	r.timer.Reset(r.patience)
	n, err := r.body.Read(p)
	if r.timer.Stop(); err != nil && !errors.Is(err, io.EOF) {
		err = r.explain(err)
	}
	return n, err
}

func (r received) Close() error {
	defer r.cancel(nil)
	return r.body.Close()
}
