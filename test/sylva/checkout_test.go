// Package sylva tests coppice on Sylva's own chart. SYLVA_CORE names a clone of sylva-core, with its history.
package sylva

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const chartDir = "charts/sylva-units"

// checkout returns a directory that holds one revision of sylva-core.
func checkout(t testing.TB, revision string) string {
	t.Helper()
	clone := os.Getenv("SYLVA_CORE")
	if clone == "" {
		t.Skip("set SYLVA_CORE to a clone of sylva-core to run this")
	}
	dir := t.TempDir()
	archive := filepath.Join(t.TempDir(), "sylva.tar")
	for _, command := range [][]string{{"git", "-C", clone, "archive", "-o", archive, revision}, {"tar", "-xf", archive, "-C", dir}} {
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", command, err, out)
		}
	}
	return dir
}

// shared returns a path in the folder of shared material.
func shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join("../../../shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("this needs %s", path)
	}
	return path
}
