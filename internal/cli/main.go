package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Main runs the process's command line, and returns its exit status. The first
// signal asks the command to stop, and a second one ends the process at once.
func Main() int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if underNohup := signal.Ignored(syscall.SIGHUP); !underNohup {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop)
	// A closed pipe then fails the write, where it would kill a command that holds a Lease or a sandbox.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return Run(ctx, os.Args[1:], Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
}

// abandonable runs work that takes no context and has nothing to clean up, such
// as reading the standard input. If ctx ends first, the work is left behind.
func abandonable[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		var nothing T
		return nothing, context.Cause(ctx)
	}
}
