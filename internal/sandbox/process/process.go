// Package process runs the sandbox's child processes, so that none outlives it.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	probeEvery   = 50 * time.Millisecond
	restartDelay = 2 * time.Second
)

// Group is a set of processes that are killed when this one ends, however it ends.
type Group struct {
	watchdog *exec.Cmd
	lifeline io.Closer
	running  sync.WaitGroup
}

// NewGroup returns an empty group.
func NewGroup() (*Group, error) {
	// The watchdog leads a process group of its own, and kills it once its
	// input closes. Unlike a parent-death signal, that works beyond Linux.
	watchdog := exec.Command("/bin/sh", "-c", "read line; kill -s KILL 0")
	watchdog.Env = []string{}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, fmt.Errorf("starting the watchdog: %w", err)
	}
	return &Group{watchdog: watchdog, lifeline: lifeline}, nil
}

// Close kills what still runs and waits for it. Cancel the contexts given to Start first.
func (g *Group) Close() {
	_ = g.lifeline.Close()
	_ = g.watchdog.Wait()
	g.running.Wait()
}

// Spec describes a long-running process.
type Spec struct {
	Name    string
	Program string
	Args    []string
	// Env is all that the process gets: nothing is inherited.
	Env []string
	// Dir is its working, home and temporary directory, and receives Name.log.
	Dir string
	// Ready reports whether it serves. If nil, Start does not wait.
	Ready func(context.Context) bool
}

func (s Spec) log() string { return filepath.Join(s.Dir, s.Name+".log") }

// Start runs a process until ctx ends, and returns once it is ready. A process
// that exits after that is started again.
func (g *Group) Start(ctx context.Context, spec Spec) error {
	exited, kill, err := g.spawn(ctx, spec)
	if err == nil {
		if err = awaitReady(ctx, spec, exited); err != nil {
			kill()
		}
	}
	if err != nil {
		return fmt.Errorf("%s did not start: %w: see %s", spec.Name, err, spec.log())
	}
	go func() {
		for {
			<-exited
			select {
			case <-ctx.Done():
				return
			case <-time.After(restartDelay):
			}
			slog.Warn("restarting a process that exited", "log", spec.log())
			if exited, _, err = g.spawn(ctx, spec); err != nil {
				slog.Error("cannot restart", "program", spec.Program, "error", err)
				return
			}
		}
	}()
	return nil
}

func (g *Group) spawn(ctx context.Context, spec Spec) (exited <-chan struct{}, kill func(), err error) {
	log, err := os.OpenFile(spec.log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, spec.Program, spec.Args...)
	cmd.Dir = spec.Dir
	// Collecting garbage half as often trades memory for the scarcer CPU.
	cmd.Env = append([]string{"HOME=" + spec.Dir, "TMPDIR=" + spec.Dir, "GOGC=200"}, spec.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	done := make(chan struct{})
	g.running.Go(func() {
		_ = cmd.Wait()
		close(done)
	})
	return done, func() { _ = cmd.Process.Kill() }, nil
}

func awaitReady(ctx context.Context, spec Spec, exited <-chan struct{}) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for spec.Ready != nil && !spec.Ready(ctx) {
		select {
		case <-exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(probeEvery):
		}
	}
	return nil
}

// Probe returns a readiness check that wants 200 from url.
func Probe(client *http.Client, url string) func(context.Context) bool {
	return func(ctx context.Context) bool {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return false
		}
		response, err := client.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode == http.StatusOK
	}
}
