package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
)

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestOutputThatIsLostIsAnError(t *testing.T) {
	const site = "../../examples/docker"
	for _, args := range [][]string{{"lint", site}, {"render", site}, {"plan", site, "--from", site, "--detailed-exitcode"}, {"--help"}} {
		var errs strings.Builder
		status := Run(t.Context(), args, Streams{Out: fullDisk{}, Err: &errs})
		if status != 1 || !strings.HasSuffix(errs.String(), "the output is incomplete: no space left on device\n") {
			t.Errorf("coppice %v exited with %d: %s", args, status, &errs)
		}
	}
}

func TestAClosedPipeEndsACommandQuietlyAndDoesNotKillIt(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader.Close()
	var errs strings.Builder
	cmd := exec.CommandContext(t.Context(), "coppice", "schema")
	cmd.Stdout, cmd.Stderr = writer, &errs
	// A process that SIGPIPE killed has no exit code.
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 141 || errs.Len() > 0 {
		t.Errorf("%v: %s", err, &errs)
	}
}

// stalled is an input at which the user presses Ctrl-C.
type stalled struct {
	interrupt func()
	ended     <-chan struct{}
}

func (s stalled) Read([]byte) (int, error) {
	s.interrupt()
	<-s.ended
	return 0, io.EOF
}

func TestTheFirstInterruptEndsAWaitForInput(t *testing.T) {
	for _, args := range [][]string{{"ci", "parse", "-"}, {"template", "chart", "-f", "-"}} {
		ctx, cancel := context.WithCancelCause(t.Context())
		var errs strings.Builder
		in := stalled{func() { cancel(errors.New("interrupt signal received")) }, t.Context().Done()}
		if status := Run(ctx, args, Streams{In: in, Out: io.Discard, Err: &errs}); status != 1 || errs.String() != "interrupted\n" {
			t.Errorf("coppice %v exited with %d: %s", args, status, &errs)
		}
		cancel(nil)
	}
}

func TestASecondDemoLeavesTheFirstAlone(t *testing.T) {
	t.Setenv("COPPICE_HOME", t.TempDir())
	_, first, err := claimDemoHome()
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	var out strings.Builder
	if status := Run(t.Context(), []string{"demo"}, Streams{Out: &out, Err: &out}); status != 1 || !strings.HasPrefix(out.String(), "another demo is running") {
		t.Errorf("it exited with %d: %s", status, &out)
	}
}

func TestABuildWithNoStampHasAVersion(t *testing.T) {
	const commit = "v0.0.0-20260102030405-0123456789ab+dirty"
	for recorded, want := range map[string]string{"": "unversioned", "(devel)": "unversioned", commit: commit} {
		if got := recordedVersion(&debug.BuildInfo{Main: debug.Module{Version: recorded}}); got != want {
			t.Errorf("%q gives %q", recorded, got)
		}
	}
}
