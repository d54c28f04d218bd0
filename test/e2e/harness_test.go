// Package e2e runs the coppice binary against the sandbox.
package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"coppice.dev/coppice/internal/sandbox"
)

const (
	clusterName = "management-cluster"
	namespace   = "sylva-system"
	// patience only ends a test that would hang. Nothing is expected to take nearly as long.
	patience = 6 * time.Minute
)

// binary is the program under test, built once by TestMain.
var binary string

// longRuns, when set, adds the tests that CI has no time for.
const longRuns = "COPPICE_E2E_ALL"

func skipUnlessLong(t *testing.T) {
	t.Helper()
	if os.Getenv(longRuns) == "" {
		t.Skipf("set %s=1 to run it, as `make test-all` does", longRuns)
	}
}

func TestMain(m *testing.M) {
	flag.Parse()
	log.SetLogger(logr.Discard())
	if testing.Short() {
		fmt.Println("skipping the end-to-end tests, which need the sandbox")
		return
	}
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "coppice-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "coppice")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "../../cmd/coppice").CombinedOutput(); err != nil {
		return fmt.Errorf("building coppice: %w\n%s", err, out)
	}
	if err := sandbox.Build(context.Background(), nil); err != nil {
		return err
	}
	m.Run()
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 150*time.Millisecond, patience, true, func(context.Context) (bool, error) { return holds(), nil }); err != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func contains(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("the output lacks %q:\n%s", part, output)
		}
	}
}

// sharedSite returns a site that is kept beside the repository, or skips the test.
func sharedSite(t *testing.T, path string) string {
	t.Helper()
	dir := filepath.Join("..", "..", "..", "shared", path)
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("needs ../shared/%s beside the repository", path)
	}
	return dir
}

// valuesFile writes values for -f.
func valuesFile(t *testing.T, format string, args ...any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "values.yaml")
	check(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return path
}

// transcript is output that can be read while it is written.
type transcript struct {
	mu      sync.Mutex
	content bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.content.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.content.String()
}

// lab is a sandbox of its own, and a site to run commands on.
type lab struct {
	site, home string
	box        *sandbox.Sandbox
	// everything holds the output of every command so far.
	everything transcript
}

// newLab returns a lab that is taken down with the test. It starts nothing.
// A sandbox spends much of its time waiting, so labs run side by side.
func newLab(t *testing.T, site string) *lab {
	t.Helper()
	t.Parallel()
	l := &lab{site: site, home: t.TempDir()}
	l.box = sandbox.Open(l.home)
	t.Cleanup(func() { check(t, l.box.Down(context.Background())) })
	return l
}

// process is a command that runs in the background.
type process struct {
	transcript
	cmd   *exec.Cmd
	ended chan struct{}
}

// start runs `coppice COMMAND SITE --sandbox ARGS`.
func (l *lab) start(t *testing.T, command string, args ...string) *process {
	t.Helper()
	return l.spawn(t, append([]string{command, l.site, "--sandbox"}, args...)...)
}

// spawn runs `coppice ARGS`.
func (l *lab) spawn(t *testing.T, args ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	p := &process{cmd: exec.CommandContext(ctx, binary, args...), ended: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), "COPPICE_HOME="+l.home)
	p.cmd.Stdout = io.MultiWriter(p, &l.everything)
	p.cmd.Stderr = p.cmd.Stdout
	check(t, p.cmd.Start())
	go func() {
		// The result is read from ProcessState.
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() {
		cancel()
		<-p.ended
		t.Logf("coppice %s\n%s", strings.Join(p.cmd.Args[1:], " "), p)
	})
	return p
}

// run runs a command that must succeed, and returns its output.
func (l *lab) run(t *testing.T, command string, args ...string) string {
	t.Helper()
	return l.start(t, command, args...).wait(t, 0)
}

// fail runs a command that must exit with 1, and returns its output.
func (l *lab) fail(t *testing.T, command string, args ...string) string {
	t.Helper()
	return l.start(t, command, args...).wait(t, 1)
}

// wait requires an exit status, and returns the output.
func (p *process) wait(t *testing.T, status int) string {
	t.Helper()
	<-p.ended
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		t.Fatalf("coppice %s exited with %d, want %d", p.cmd.Args[1], got, status)
	}
	return p.String()
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// until waits for a condition that must hold before the process has ended.
func (p *process) until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	eventually(t, what, func() bool { return !p.running() || holds() })
	if !p.running() && !holds() {
		t.Fatalf("coppice %s ended before %s", p.cmd.Args[1], what)
	}
}

// kill sends SIGKILL, unless the process has ended.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.ended
}
