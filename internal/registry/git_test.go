package registry

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sandbox/gitserver"
	"coppice.dev/coppice/internal/settings"
)

const (
	gitPassword = `marker $(pass) "word" %s`
	branch      = "coppice/ns/c"
)

// serveGit starts a repository behind TLS and a password. git runs commands in it.
// A front may answer a request in the repository's place.
func serveGit(t *testing.T, fronts ...func(http.ResponseWriter, *http.Request, http.Handler) (answered bool)) (remote settings.Git, git func(...string) string) {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_ASKPASS", "")
	dir := t.TempDir()
	backend := gitserver.New(dir)
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name != "ann" || password != gitPassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "wrong password "+password, http.StatusUnauthorized)
			return
		}
		for _, front := range fronts {
			if front(w, r, backend) {
				return
			}
		}
		backend.ServeHTTP(w, r)
	}))
	web.Config.ErrorLog = log.New(io.Discard, "", 0)
	web.StartTLS()
	t.Cleanup(web.Close)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))
	return settings.Git{URL: web.URL + gitserver.Path, CA: ca, Username: "ann", Password: gitPassword}, func(args ...string) string {
		t.Helper()
		out, err := exec.CommandContext(t.Context(), "git", append([]string{"--git-dir", filepath.Join(dir, gitserver.Path)}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, out)
		}
		return strings.TrimSpace(string(out))
	}
}

func commitOf(t *testing.T, units ...string) *release.Artifact {
	t.Helper()
	r := &release.Release{Cluster: "c", Namespace: "ns", Git: &release.Branches{Prefix: "coppice"}}
	for _, name := range units {
		r.Units = append(r.Units, release.Unit{Name: name})
	}
	artifact, err := r.Artifact()
	if err != nil {
		t.Fatal(err)
	}
	return artifact
}

func TestGitKeepsEachDeliveryOnTheBranch(t *testing.T) {
	remote, git := serveGit(t)
	// As in a hook.
	t.Setenv("GIT_OBJECT_DIRECTORY", t.TempDir())
	r := open(t, settings.Registry{Git: remote})
	// Git sorts the folder a after a-b, and a list of names does not.
	first, second := commitOf(t, "a"), commitOf(t, "a", "a-b")
	for _, artifact := range []*release.Artifact{first, first, second, first} {
		if err := r.Push(t.Context(), "ns/c", artifact); err != nil {
			t.Fatal(err)
		}
	}
	if err := r.Accepts(t.Context(), fromGit); err != nil {
		t.Error(err)
	}
	if err := os.Unsetenv("GIT_OBJECT_DIRECTORY"); err != nil {
		t.Fatal(err)
	}
	git("fsck", "--strict")
	for got, want := range map[string]string{
		git("for-each-ref", "--format=%(refname:short)"):                "coppice/ns/c",
		git("log", "--first-parent", "--format=%s", "-3", branch):       fmt.Sprintf("Deliver %s\nDeliver %s\nDeliver %[1]s", first.Name(), second.Name()),
		git("rev-list", "--count", branch):                              "5",
		git("ls-tree", "-r", "--name-only", second.Digest.Hex, "units"): "units/a-b/kustomization.yaml\nunits/a/kustomization.yaml",
		git("diff", branch, first.Digest.Hex):                           "",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestGitLosesNoConcurrentPush(t *testing.T) {
	remote, git := serveGit(t)
	r := open(t, settings.Registry{Git: remote})
	artifacts := []*release.Artifact{commitOf(t, "a"), commitOf(t, "b")}
	var group errgroup.Group
	for _, artifact := range artifacts {
		group.Go(func() error { return r.Push(t.Context(), "ns/c", artifact) })
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	for _, artifact := range artifacts {
		git("merge-base", "--is-ancestor", artifact.Digest.Hex, branch)
	}
}

func TestGitSaysWhatToMend(t *testing.T) {
	remote, _ := serveGit(t)
	for want, change := range map[string]func(*settings.Git){
		"Set registry.git.username": func(g *settings.Git) { g.Password += "2" },
		"registry.git.password":     func(g *settings.Git) { g.Username, g.Password = "", "" },
		"Set registry.git.ca":       func(g *settings.Git) { g.CA = "" },
	} {
		wrong := remote
		change(&wrong)
		r := open(t, settings.Registry{Git: wrong})
		for _, err := range []error{r.Accepts(t.Context(), fromGit), r.Push(t.Context(), "ns/c", commitOf(t, "a"))} {
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "marker") {
				t.Errorf("got %v, want %q and no password", err, want)
			}
		}
	}
}

func TestEachPlaceThatAReleaseGoesToIsChecked(t *testing.T) {
	remote, _ := serveGit(t)
	remote.Password += "2"
	r := open(t, settings.Registry{Push: serve(t, (*httptest.Server).Start, "").address, PlainHTTP: true, Git: remote})
	if err := r.Accepts(t.Context(), fromRegistry, fromGit); err == nil || !strings.Contains(err.Error(), "registry.git.password") {
		t.Errorf("got %v, want Git's refusal", err)
	}
	if err := r.Accepts(t.Context(), fromRegistry); err != nil {
		t.Errorf("no release goes to Git: %v", err)
	}
}

func TestGitOutlastsABusyServer(t *testing.T) {
	var busy, lost sync.Once
	remote, git := serveGit(t, func(w http.ResponseWriter, r *http.Request, repository http.Handler) (answered bool) {
		busy.Do(func() { w.WriteHeader(http.StatusTooManyRequests); answered = true })
		if strings.HasSuffix(r.URL.Path, "git-receive-pack") {
			lost.Do(func() {
				repository.ServeHTTP(httptest.NewRecorder(), r)
				w.WriteHeader(http.StatusBadGateway)
				answered = true
			})
		}
		return answered
	})
	if err := open(t, settings.Registry{Git: remote}).Push(t.Context(), "ns/c", commitOf(t, "a")); err != nil {
		t.Fatal(err)
	}
	if got := git("rev-list", "--count", branch); got != "2" {
		t.Errorf("the branch has %s commits, want the release and one delivery", got)
	}
}

func TestGitIgnoresTheUsersWishToSign(t *testing.T) {
	remote, _ := serveGit(t)
	config := filepath.Join(t.TempDir(), "gitconfig")
	if err := os.WriteFile(config, []byte("[push]\ngpgSign = true\n[commit]\ngpgSign = true\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	if err := open(t, settings.Registry{Git: remote}).Push(t.Context(), "ns/c", commitOf(t, "a")); err != nil {
		t.Error(err)
	}
}

func TestAReleaseNeedsAPlaceOfItsKind(t *testing.T) {
	oci, git := open(t, settings.Registry{Push: "registry.example.net"}), open(t, settings.Registry{Git: settings.Git{URL: "https://git.example.net/a"}})
	if err := oci.Takes(fromGit); err == nil || !strings.Contains(err.Error(), "registry.git.url") {
		t.Errorf("got %v", err)
	}
	if err := git.Takes(&release.Release{}); err == nil || !strings.Contains(err.Error(), "registry.push") {
		t.Errorf("got %v", err)
	}
	if err := git.Takes(fromGit); err != nil {
		t.Error(err)
	}
}
