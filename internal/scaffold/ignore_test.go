package scaffold

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", dir, "-c", "core.excludesFile="}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func touch(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("other"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// added returns what `git add .` takes.
func added(t *testing.T, dir string) string {
	t.Helper()
	git(t, dir, "init", "-q")
	git(t, dir, "add", ".")
	return strings.Join(strings.Fields(git(t, dir, "ls-files")), " ")
}

func TestANewSiteIgnoresEveryFileWithASecret(t *testing.T) {
	dir := t.TempDir()
	if _, err := Write(dir, Options{Infrastructure: "capd", Bootstrap: "cabpk"}); err != nil {
		t.Fatal(err)
	}
	touch(t, dir, "management-cluster-kubeconfig", ".kubeconfig-123", "edge.kubeconfig", "kubeconfig", "more-secrets.yaml")
	if got := added(t, dir); got != ".gitignore coppice.yaml values.yaml" {
		t.Errorf("git takes %s", got)
	}
}

func TestAKubeconfigStaysOutOfAnEarlierSitesRepository(t *testing.T) {
	for name, repository := range map[string]bool{"management-cluster-kubeconfig": false, "admin [1].conf": true} {
		dir := t.TempDir()
		touch(t, dir, ".gitignore", "values.yaml")
		sites := []string{dir}
		if repository {
			git(t, dir, "init", "-q")
			sites = nil
		}
		for range 2 {
			if err := KeepOutOfGit(t.Context(), filepath.Join(dir, name), sites...); err != nil {
				t.Fatal(err)
			}
		}
		touch(t, dir, name, "other")
		if got := added(t, dir); got != ".gitignore values.yaml" {
			t.Errorf("%s: git takes %s", name, got)
		}
		if content, _ := os.ReadFile(filepath.Join(dir, ".gitignore")); strings.Count(string(content), "\n") != 2 {
			t.Errorf("%s: .gitignore is %q", name, content)
		}
	}
}

func TestAKubeconfigThatIsInGitIsRefused(t *testing.T) {
	dir := t.TempDir()
	touch(t, dir, "admin.conf")
	added(t, dir)
	if err := KeepOutOfGit(t.Context(), filepath.Join(dir, "admin.conf")); err == nil || !strings.Contains(err.Error(), "git rm --cached") {
		t.Errorf("got %v", err)
	}
}
