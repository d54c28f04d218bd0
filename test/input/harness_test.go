// Package input gives coppice the files that people save, and some that no one should.
package input

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"coppice.dev/coppice/internal/cli"
)

const asCoppice = "COPPICE_TEST_AS_COPPICE"

// TestMain lets the test program be coppice, so that a runaway has a process of its own.
func TestMain(m *testing.M) {
	if os.Getenv(asCoppice) != "" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
	}
	os.Exit(m.Run())
}

// files is the content of a directory. Some contents stand for what is no file.
type files map[string]string

const (
	pipe   = "\x00pipe"
	linkTo = "\x00link:"
)

func (f files) with(changes files) files {
	all := maps.Clone(f)
	maps.Copy(all, changes)
	return all
}

// write puts the files in a new directory, whose name has a space.
func (f files) write(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my work")
	f.writeIn(t, dir)
	return dir
}

func (f files) writeIn(t testing.TB, dir string) {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		switch target, isLink := strings.CutPrefix(content, linkTo); {
		case content == pipe:
			err = errors.Join(err, syscall.Mkfifo(path, 0o600))
		case isLink:
			err = errors.Join(err, os.Symlink(target, path))
		default:
			err = errors.Join(err, os.WriteFile(path, []byte(content), 0o700))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// result is how a run of coppice ended.
type result struct {
	out, err string
	code     int
}

// here runs coppice inside the test's process, which is quicker. It changes the working directory.
func here(t *testing.T, dir string, args ...string) result {
	t.Helper()
	t.Chdir(dir)
	var out, err strings.Builder
	code := cli.Run(t.Context(), args, cli.Streams{In: strings.NewReader(""), Out: &out, Err: &err})
	return result{out.String(), err.String(), code}
}

// apart runs coppice in a process of its own, after some commands of the shell.
func apart(t testing.TB, dir, before string, args ...string) (result, *os.ProcessState) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", before + "\nexec \"$0\" \"$@\"", self}, args...)...)
	var out, errOut strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), asCoppice+"=1"), &out, &errOut
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return result{out.String(), errOut.String(), cmd.ProcessState.ExitCode()}, cmd.ProcessState
}

// refused checks for a failure whose message has all the words.
func (r result) refused(t testing.TB, words ...string) {
	t.Helper()
	for _, word := range words {
		if r.code != 1 || !strings.Contains(r.err, word) {
			t.Errorf("want a refusal with %q, got exit code %d and\n%.1500s", word, r.code, r.err)
			return
		}
	}
}

func git(t testing.TB, dir, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.net"}, args...)...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(stdin)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", args[0], err, out)
	}
	return strings.TrimSpace(string(out))
}

const minimal = "cluster:\n  k8s_version: v1.34.3\n"

var (
	plainSite = files{"site/values.yaml": minimal}

	environment = files{
		"site/kustomization.yaml": `resources:
  - release.yaml
generatorOptions:
  disableNameSuffixHash: true
configMapGenerator:
  - name: mine
    files:
      - values=values.yaml
secretGenerator:
  - name: hidden
    files:
      - secrets=secrets.yaml
`,
		"site/release.yaml": `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: sylva-units
  namespace: sylva-system
spec:
  valuesFrom:
    - kind: ConfigMap
      name: mine
      valuesKey: values
    - kind: Secret
      name: hidden
      valuesKey: secrets
`,
		"site/values.yaml":  minimal,
		"site/secrets.yaml": "",
	}

	chart = files{"chart/Chart.yaml": "apiVersion: v2\nname: small\nversion: 1.0.0\n"}
)
