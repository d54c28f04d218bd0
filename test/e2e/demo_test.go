package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/sandbox"
)

func TestDemo(t *testing.T) {
	skipUnlessLong(t)
	t.Parallel()
	home := t.TempDir()
	cmd := exec.CommandContext(t.Context(), binary, "demo")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "COPPICE_HOME="+home)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	contains(t, string(out), "none replaced", "edge: control-plane is created", "2 machines will be replaced in 1 of 2 clusters",
		"Because os_images.ubuntu.sha256 changed", "refused", "as planned", "No changes.", "simulated")
	_, afterEdit, _ := strings.Cut(string(out), "$ kubectl")
	contains(t, afterEdit, "the guard holds management-cluster-workers-", "failureDomain", "Applied. No machine was replaced.")
	if sandbox.Open(filepath.Join(home, "demo")).Running() {
		t.Error("its sandbox is still running")
	}
}
