package crash

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const endVariable = "COPPICE_TEST_END"

var sink []byte

// recurse goes n calls deep.
func recurse(n int) int {
	if n == 0 {
		return 0
	}
	return recurse(n-1) + 1
}

// ends are the ways in which the test's own program can be told to end.
var ends = map[string]func(){
	"a panic in a goroutine": func() { go panic("test"); select {} },
	"a fatal error":          func() { new(sync.Mutex).Unlock() },
	"a stack overflow":       func() { debug.SetMaxStack(1 << 20); os.Exit(recurse(1 << 30)) },
	"no memory": func() {
		_ = syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: 1 << 30, Max: 1 << 30})
		sink = make([]byte, 1<<31-1)
	},
	"status 3": func() { os.Exit(3) },
	"on a signal": func() {
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGTERM)
		fmt.Println("ready")
		<-stop
		os.Exit(7)
	},
	"with its limits": func() {
		var limit syscall.Rlimit
		_ = syscall.Getrlimit(syscall.RLIMIT_CORE, &limit)
		filter, _ := os.ReadFile("/proc/self/coredump_filter")
		fmt.Print(limit.Max, " ", string(filter))
	},
}

func TestMain(m *testing.M) {
	if end := ends[os.Getenv(endVariable)]; end != nil {
		end()
		return
	}
	m.Run()
}

func program(t *testing.T, end string, firstProcess bool) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), endVariable+"="+end)
	if firstProcess {
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWUSER}
	}
	return cmd
}

// status returns what a shell would report.
func status(t *testing.T, cmd *exec.Cmd) int {
	t.Helper()
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Skip("this system does not give a process namespaces of its own:", err)
	}
	if s, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && s.Signaled() {
		return 128 + int(s.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

func TestACrashIsNoResult(t *testing.T) {
	for end, want := range map[string]int{"a panic in a goroutine": 134, "a fatal error": 134, "a stack overflow": 134, "no memory": 134, "status 3": 3} {
		for _, first := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, as PID 1: %t", end, first), func(t *testing.T) {
				if got := status(t, program(t, end, first)); got != want {
					t.Errorf("the status is %d, and should be %d", got, want)
				}
			})
		}
	}
}

func TestTheFirstProcessPassesSignalsOn(t *testing.T) {
	cmd := program(t, "on a signal", true)
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Skip("this system does not give a process namespaces of its own:", err)
	}
	bufio.NewScanner(out).Scan()
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 7 {
		t.Error(err)
	}
}

func TestACrashDumpsNoMemory(t *testing.T) {
	out, err := program(t, "with its limits", false).Output()
	if err != nil || strings.Trim(string(out), "0 \n") != "" {
		t.Errorf("the limit and the filter are %q: %v", out, err)
	}
}
