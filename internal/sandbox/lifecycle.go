package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/wait"

	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/sandbox/control"
	"coppice.dev/coppice/internal/sandbox/programs"
)

const (
	pidFile     = "daemon.pid"
	controlFile = "control.json"
	daemonLog   = "daemon.log"

	pollInterval = 25 * time.Millisecond
	startTimeout = 2 * time.Minute
	stopTimeout  = 10 * time.Second
)

// daemonLock is held by the daemon for as long as it lives. The kernel
// releases it however the daemon ends, so it never goes stale as a pid does.
func (s *Sandbox) daemonLock() *flock.Flock {
	return flock.New(filepath.Join(s.home, "sandbox-daemon.lock"))
}

// exclusively runs do while no other Up or Down of this home is running.
func (s *Sandbox) exclusively(ctx context.Context, do func() error) error {
	if err := os.MkdirAll(s.home, 0o700); err != nil {
		return fmt.Errorf("cannot keep the sandbox's state: %w: set %s to a writable directory", err, homeVariable)
	}
	lock := flock.New(filepath.Join(s.home, "sandbox.lock"))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return fmt.Errorf("waiting for another command on this sandbox: %w", err)
	}
	return errors.Join(do(), lock.Unlock())
}

// Running reports whether the daemon is alive.
func (s *Sandbox) Running() bool {
	lock := s.daemonLock()
	free, err := lock.TryRLock()
	if free {
		_ = lock.Unlock()
	}
	return err == nil && !free
}

// Build prepares the sandbox's programs in the user's cache, and starts nothing.
func Build(ctx context.Context, report *progress.Reporter) error {
	_, err := programs.Prepare(ctx, report)
	return err
}

// Up starts the sandbox unless it is running. The daemon is this executable,
// run as `sandbox serve`, and outlives the caller.
func (s *Sandbox) Up(ctx context.Context, report *progress.Reporter) error {
	if !s.Running() {
		if err := Build(ctx, report); err != nil {
			return err
		}
	}
	err := s.exclusively(ctx, func() error {
		idle, err := s.clearIfIdle(ctx)
		if err != nil {
			return err
		}
		if !idle {
			report.Step("Using the sandbox in %s", s.home)
			return s.awaitDaemon(ctx, nil)
		}
		report.Step("Starting the sandbox in %s", s.home)
		exited, err := s.startDaemon()
		if err != nil {
			return fmt.Errorf("starting the sandbox: %w", err)
		}
		return s.awaitDaemon(ctx, exited)
	})
	if err != nil {
		return err
	}
	report.Note("Real: the API servers, Flux's source and kustomize controllers, Cluster API with kubeadm, the OS image server.")
	report.Note("Simulated: the other providers, machines, pods, Helm releases, and every third-party source.")
	return nil
}

// clearIfIdle removes old state unless a daemon runs. It holds the daemon's
// lock meanwhile, since one that a killed caller started may be about to take it.
func (s *Sandbox) clearIfIdle(ctx context.Context) (idle bool, err error) {
	lock := s.daemonLock()
	if idle, err = lock.TryRLock(); !idle {
		return false, err
	}
	return true, errors.Join(s.removeState(ctx), lock.Unlock())
}

// startDaemon returns a channel that is open until the daemon exits.
func (s *Sandbox) startDaemon() (<-chan struct{}, error) {
	if err := os.MkdirAll(s.path(""), 0o700); err != nil {
		return nil, err
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	home, err := filepath.Abs(s.home)
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(s.path(daemonLog), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(executable, "sandbox", "serve")
	cmd.Env = []string{homeVariable + "=" + home}
	// Enough to find the programs, and no proxy or credentials.
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Dir = home
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return exited, nil
}

// awaitDaemon waits until a daemon answers. It need not be the one that this
// process started: a caller that was killed may have started one just before.
func (s *Sandbox) awaitDaemon(ctx context.Context, exited <-chan struct{}) error {
	err := wait.PollUntilContextTimeout(ctx, pollInterval, startTimeout, true, func(ctx context.Context) (bool, error) {
		select {
		case <-exited:
			exited = nil
		default:
		}
		if exited == nil && !s.Running() {
			return false, errors.New("its daemon exited")
		}
		_, err := s.Registry(ctx)
		if errors.Is(err, control.ErrOtherVersion) {
			return false, err
		}
		return err == nil, nil
	})
	if errors.Is(err, control.ErrOtherVersion) {
		return err
	} else if err != nil {
		return fmt.Errorf("the sandbox did not start: %w: see %s", err, s.path(daemonLog))
	}
	return nil
}

// Down stops the sandbox, with all its clusters, and removes its state. It
// also removes what a killed daemon left.
func (s *Sandbox) Down(ctx context.Context) error {
	if _, err := os.Stat(s.home); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return s.exclusively(ctx, func() error {
		if err := s.stopDaemon(ctx, syscall.SIGTERM); err != nil {
			if ctx.Err() == nil {
				err = s.stopDaemon(ctx, syscall.SIGKILL)
			}
			if err != nil {
				return fmt.Errorf("the sandbox did not stop: %w: its process id is in %s", err, s.path(pidFile))
			}
		}
		return s.removeState(ctx)
	})
}

func (s *Sandbox) stopDaemon(ctx context.Context, signal syscall.Signal) error {
	sent := false
	return wait.PollUntilContextTimeout(ctx, pollInterval, stopTimeout, true, func(context.Context) (bool, error) {
		if !s.Running() {
			return true, nil
		}
		// A daemon that has only just started has not written its pid yet.
		if content, err := os.ReadFile(s.path(pidFile)); err == nil && !sent {
			if pid, err := strconv.Atoi(string(content)); err == nil && pid > 0 {
				sent = syscall.Kill(pid, signal) == nil
			}
		}
		return false, nil
	})
}

// removeState retries, since the children of a killed daemon write for a moment longer.
func (s *Sandbox) removeState(ctx context.Context) error {
	var err error
	if wait.PollUntilContextTimeout(ctx, pollInterval, time.Second, true, func(context.Context) (bool, error) {
		err = os.RemoveAll(s.path(""))
		return err == nil, nil
	}) != nil {
		return fmt.Errorf("removing the sandbox's state: %w", err)
	}
	return nil
}
