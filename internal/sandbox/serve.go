package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"coppice.dev/coppice/internal/sandbox/daemon"
	"coppice.dev/coppice/internal/sandbox/programs"
)

// Serve is the daemon that Up starts. It takes over the process's loggers and
// umask, and runs until ctx ends or its state is removed.
func Serve(ctx context.Context, home string) error {
	s := Open(home)
	syscall.Umask(0o077)
	logger := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	ctrllog.SetLogger(logger)
	klog.SetLogger(logger)

	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	// Running takes the lock for an instant, so one try is not enough.
	attempt, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := s.daemonLock()
	if _, err := lock.TryLockContext(attempt, pollInterval/3); err != nil {
		return errors.New("this sandbox has a daemon already")
	}
	defer lock.Close()
	if err := os.MkdirAll(s.path(""), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(s.path(pidFile), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for ctx.Err() == nil {
			if _, err := os.Stat(s.path(pidFile)); errors.Is(err, os.ErrNotExist) {
				return
			}
			time.Sleep(2 * time.Second)
		}
	}()
	set, err := programs.Prepare(ctx, nil)
	if err != nil {
		return err
	}
	return daemon.Run(ctx, s.path(""), s.path(controlFile), set)
}
