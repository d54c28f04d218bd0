package sandbox

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestSandboxThatNeverRan(t *testing.T) {
	s := Open(filepath.Join(t.TempDir(), "home"))
	if _, err := s.Kubeconfig(t.Context(), ""); !errors.Is(err, ErrNotRunning) {
		t.Errorf("Kubeconfig gave %v, want ErrNotRunning", err)
	}
	check(t, s.Down(t.Context()))
	if _, err := os.Stat(s.home); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the home was created: %v", err)
	}
}

func TestKilledDaemonLeavesNothingInTheWay(t *testing.T) {
	s := open(t)
	var callers sync.WaitGroup
	errs := make([]error, 3)
	for i := range errs {
		callers.Go(func() { errs[i] = s.Up(t.Context(), nil) })
	}
	callers.Wait()
	check(t, errors.Join(errs...))
	kubeconfig, err := s.CreateBootstrap(t.Context())
	check(t, err)

	t.Run("it is private", func(t *testing.T) { testPrivacy(t, s, kubeconfig) })

	content, err := os.ReadFile(s.path(pidFile))
	check(t, err)
	pid, err := strconv.Atoi(string(content))
	check(t, err)
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	_, address, _ := strings.Cut(string(kubeconfig), "server: https://")
	address, _, _ = strings.Cut(address, "\n")
	eventually(t, "the API server to die with the daemon", func() error {
		if connection, err := net.Dial("tcp", address); err == nil {
			return errors.Join(errors.New("it still listens"), connection.Close())
		}
		return nil
	})

	check(t, s.Up(t.Context(), nil))
	if _, found, err := s.FindBootstrap(t.Context()); found || err != nil {
		t.Errorf("a new daemon has a bootstrap cluster: found %t, error %v", found, err)
	}
	check(t, s.Down(t.Context()))
	if _, err := os.Stat(s.path("")); s.Running() || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after Down: running %t, state %v", s.Running(), err)
	}
}
