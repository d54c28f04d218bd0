package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/matrix/play"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sandbox"
)

const gitRepositories kind = "GitRepository.v1.source.toolkit.fluxcd.io"

// only returns the one path that a pattern matches.
func only(t *testing.T, pattern ...string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(pattern...))
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s matches %v, %v", filepath.Join(pattern...), paths, err)
	}
	return paths[0]
}

// playVariant runs `coppice ci run`, and requires that so many machines go at each step. It returns the home and the job's artifacts.
func playVariant(t *testing.T, variant string, gone []int, args ...string) (home, artifacts string) {
	t.Helper()
	t.Parallel()
	home, out := t.TempDir(), t.TempDir()
	t.Cleanup(func() {
		homes, _ := filepath.Glob(filepath.Join(home, "ci", "*", "sandbox"))
		for _, dir := range homes {
			check(t, sandbox.Open(filepath.Dir(dir)).Down(context.Background()))
		}
	})
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"ci", "run", variant, "--out", out, "--timeout", (2 * patience).String()}, args...)...)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "COPPICE_HOME="+home), time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	contains(t, string(output), "1 of 1 line passed", "on simulated machines")

	artifacts = only(t, out, "*")
	content, err := os.ReadFile(filepath.Join(artifacts, "result.json"))
	check(t, err)
	var result play.Result
	check(t, json.Unmarshal(content, &result))
	var got []int
	for _, step := range result.Steps {
		got = append(got, len(step.Gone))
	}
	equal(t, "machines gone at each step", got, gone)
	timelines, err := filepath.Glob(filepath.Join(artifacts, "*.html"))
	if err != nil || len(timelines) != len(gone) {
		t.Errorf("got the timelines %v, %v, want one for each step", timelines, err)
	}
	files, err := os.ReadDir(artifacts)
	check(t, err)
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(artifacts, file.Name()))
		// The first is the built-in sites' password.
		if check(t, err); strings.Contains(string(content), "made-up") || strings.Contains(string(content), "client-key-data") {
			t.Errorf("%s holds a secret", file.Name())
		}
	}
	return home, artifacts
}

// TestScenarioNightly has the steps of both rolling-update and k8s-upgrade.
func TestScenarioNightly(t *testing.T) {
	skipUnlessLong(t)
	// TestScenarioUpgrade has three control plane machines, so this one can be quicker with one.
	library := valuesFile(t, "format: 1\noptions: {ha: {values: {cluster: {control_plane_replicas: 1}}}}")
	home, _ := playVariant(t, "☁ capo 🚀 ck8s 🎬 nightly 🛠 light-deploy 🐧 ubuntu", []int{0, 0, 2, 2, 2}, "--library", library)
	if left, err := filepath.Glob(filepath.Join(home, "ci", "*", "*")); err != nil || len(left) > 0 {
		t.Errorf("the job has left %v, %v", left, err)
	}
}

func TestScenarioUpgrade(t *testing.T) {
	skipUnlessLong(t)
	playVariant(t, "☁ capm3 🚀 rke2 🎬 sylva-upgrade-from-1.3.x-no-wkld 🛠 light-deploy,maxsurge-0 🐧 suse", []int{0, 4})
}

func TestScenarioSimpleUpdateFromGit(t *testing.T) {
	home, artifacts := playVariant(t, "☁ capd 🚀 kadm 🎬 simple-update-no-wkld 🛠 light-deploy,dev-sources 🐧 ubuntu", []int{0, 0}, "--keep", "--record")
	only(t, artifacts, "02-update-management.jsonl")
	l := &lab{site: only(t, home, "ci", "*", "site")}
	l.home = filepath.Dir(l.site)
	l.box = sandbox.Open(l.home)
	management, ours := l.api(t, clusterName), client.HasLabels{release.ClusterLabel}

	sources := management.names(gitRepositories, ours)
	if others := management.names(ociRepositories, ours); len(sources) != 1 || len(others) > 0 {
		t.Fatalf("the release's sources are %v in Git and %v in the registry", sources, others)
	}
	own, err := l.box.Registry(t.Context())
	check(t, err)
	url := strings.Replace(own.Git.URL, "://", "://"+own.Git.Username+":"+own.Git.Password+"@", 1)
	const branch = "coppice/" + namespace + "/" + clusterName
	clone := t.TempDir()
	check(t, exec.CommandContext(t.Context(), "git", "-c", "http.proxy=", "clone", "--branch", branch, url, clone).Run())
	only(t, clone, "units", "ci-update", "objects.yaml")
	commit, err := exec.CommandContext(t.Context(), "git", "-C", clone, "rev-parse", "HEAD^2").Output()
	check(t, err)
	if got, want := field(management.get(kustomizations, "ci-update"), "status.lastAppliedRevision"), branch+"@sha1:"+strings.TrimSpace(string(commit)); got != want {
		t.Errorf("Flux has applied %v, want %s", got, want)
	}

	contains(t, l.run(t, "apply", "--set", "release_source=oci"), "No machine was replaced")
	if git, oci := management.names(gitRepositories, ours), management.names(ociRepositories, ours); len(git) > 0 || len(oci) != 1 {
		t.Errorf("back on the registry, the release's sources are %v in Git and %v there", git, oci)
	}
}
