package cli

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/term"
)

// Streams are a command's standard streams. Results go to Out; progress,
// warnings and errors go to Err.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	// warnings counts those that are printed, if it is not nil.
	warnings *int
}

// errClosedPipe stops a command whose output nobody reads any more.
var errClosedPipe = errors.New("the output was closed")

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// outlet remembers the first write that failed, so that no command has to check each of its own.
type outlet struct {
	to      io.Writer
	stop    func(cause error)
	failure atomic.Pointer[error]
}

// writer returns what a command writes to. A terminal stays a file, which is how it is recognised.
func (o *outlet) writer() io.Writer {
	if isTerminal(o.to) {
		return o.to
	}
	return o
}

func (o *outlet) Write(p []byte) (int, error) {
	n, err := o.to.Write(p)
	if err != nil {
		o.failure.CompareAndSwap(nil, &err)
	}
	if errors.Is(err, syscall.EPIPE) {
		o.stop(errClosedPipe)
	}
	return n, err
}

func (o *outlet) err() error {
	if failure := o.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
