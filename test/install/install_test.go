// Package install installs coppice as docs/install.md says, and runs it with no checkout.
package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

const version = "v0.0.0-test"

// run runs a program in a directory, and returns its output.
func run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	// The flags of a make that runs this test are not for the one that it runs.
	cmd.Env = append(cmd.Environ(), "MAKEFLAGS=", "COPPICE_HOME="+filepath.Join(dir, "state"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, out)
	}
	return string(out)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.4000s", part, text)
		}
	}
}

// clone returns a clone of HEAD, made from a URL. It skips a test that nobody asked for.
func clone(t *testing.T) string {
	t.Helper()
	if os.Getenv("COPPICE_INSTALL") == "" {
		t.Skip("it builds coppice anew and runs the demo, which takes minutes: run `make test-install`")
	}
	root, dir := strings.TrimSpace(run(t, ".", "git", "rev-parse", "--show-toplevel")), t.TempDir()
	run(t, dir, "git", "clone", "--quiet", "file://"+root, "coppice")
	return filepath.Join(dir, "coppice")
}

// runDemo removes the clone first, so that the program cannot lean on it.
func runDemo(t *testing.T, clone, program string) {
	t.Helper()
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	out := run(t, t.TempDir(), program, "demo")
	contains(t, out, "2 machines will be replaced", "as planned", "No changes.", "The demo is over")
}

func TestAnInstalledCloneRunsTheDemo(t *testing.T) {
	source, prefix := clone(t), filepath.Join(t.TempDir(), "my programs")
	contains(t, read(t, source, "README.md"), "\nmake install ")
	run(t, source, "make", "install", "PREFIX="+prefix)
	program := filepath.Join(prefix, "bin", "coppice")
	contains(t, run(t, prefix, program, "version"), "coppice "+strings.TrimSpace(run(t, source, "git", "describe", "--tags", "--always"))+" ")
	contains(t, read(t, prefix, "share/bash-completion/completions/coppice"), "__start_coppice")
	runDemo(t, source, program)
	run(t, "../..", "make", "uninstall", "PREFIX="+prefix)
	if left := run(t, prefix, "find", ".", "-type", "f"); left != "" {
		t.Errorf("uninstall left:\n%s", left)
	}
}

func TestAnArchiveIsReproducibleAndRunsTheDemo(t *testing.T) {
	source, other, dir := clone(t), clone(t), t.TempDir()
	for _, clone := range []string{source, other} {
		run(t, clone, "make", "dist", "VERSION="+version, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	}
	if a, b := read(t, source, "dist/SHA256SUMS"), read(t, other, "dist/SHA256SUMS"); a != b {
		t.Errorf("two clones gave different archives:\n%s%s", a, b)
	}
	name := strings.Join([]string{"coppice", version, runtime.GOOS, runtime.GOARCH}, "_")
	run(t, filepath.Join(source, "dist"), "sha256sum", "--check", "SHA256SUMS")
	run(t, dir, "tar", "-xzf", filepath.Join(source, "dist", name+".tar.gz"))
	dir = filepath.Join(dir, name)
	program := filepath.Join(dir, "coppice")

	contains(t, run(t, dir, program, "version"), "coppice "+version+" ")
	contains(t, run(t, dir, program, "plan", "examples/docker", "--from", "examples/docker", "-f", "examples/new-ntp.yaml"), "will be replaced")
	contains(t, read(t, dir, "THIRD-PARTY-LICENSES"), "===== github.com/spf13/cobra ", "===== k8s.io/client-go ")
	contains(t, read(t, dir, "docs/tutorial.md"), "coppice init")
	for shell, file := range map[string]string{"bash": "coppice.bash", "zsh": "_coppice", "fish": "coppice.fish"} {
		if run(t, dir, program, "completion", shell) != read(t, dir, "completions", file) {
			t.Errorf("completions/%s is not what the program prints", file)
		}
	}
	if err := os.RemoveAll(other); err != nil {
		t.Fatal(err)
	}
	runDemo(t, source, program)
}

// The linker says nothing of an -X that names no variable.
func TestTheStampedVariableExists(t *testing.T) {
	for _, file := range []string{"Makefile", "cmd/coppice-dist/contents.go"} {
		stamp := regexp.MustCompile(`coppice\.dev/coppice/([\w/]+)\.(\w+)`).FindStringSubmatch(read(t, "../..", file))
		if stamp == nil {
			t.Fatalf("%s stamps no version", file)
		}
		contains(t, read(t, "../..", stamp[1], "version.go"), "\nvar "+stamp[2]+" string\n")
	}
}

// The program is a stand-in here, and `-o build` keeps make from compiling the real one.
func TestInstallStaysUnderItsPrefixAndUninstallRemovesItAll(t *testing.T) {
	source, stage := t.TempDir(), filepath.Join(t.TempDir(), "a stage")
	makefile, err := filepath.Abs("../../Makefile")
	if err != nil {
		t.Fatal(err)
	}
	run(t, source, "sh", "-c", `mkdir bin && printf '#!/bin/sh\necho "$@"\n' > bin/coppice && chmod +x bin/coppice`)
	flags := []string{"-f", makefile, "-o", "build", "DESTDIR=" + stage, "PREFIX=/opt/my tools"}
	contains(t, run(t, source, "make", append(flags, "install")...), "Add /opt/my tools/bin to your PATH")
	prefix := filepath.Join(stage, "opt", "my tools")
	contains(t, run(t, source, filepath.Join(prefix, "bin", "coppice"), "it runs"), "it runs")
	contains(t, read(t, prefix, "share/bash-completion/completions/coppice"), "completion bash")
	contains(t, read(t, prefix, "share/zsh/site-functions/_coppice"), "completion zsh")
	contains(t, read(t, prefix, "share/fish/vendor_completions.d/coppice.fish"), "completion fish")
	run(t, source, "make", append(flags, "uninstall")...)
	if left := run(t, stage, "find", ".", "-type", "f"); left != "" {
		t.Errorf("uninstall left:\n%s", left)
	}
}
