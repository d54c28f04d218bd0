package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inClone moves to a small repository, and returns a release whose compiler is a stand-in. test/install has the real one.
func inClone(t *testing.T) release {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("SOURCE_DATE_EPOCH", "")
	for _, name := range []string{"LICENSE", "README.md", "Makefile", "docs/a page.md", "examples/values.yaml"} {
		check(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(name), 0o600)))
	}
	_, err := run([]string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_COMMITTER_DATE=@1700000000 +0100"}, "sh", "-c",
		"git init -q -b main && git add . && git -c user.name=a -c user.email=a@example.net commit -qm first")
	check(t, err)
	return release{version: "v1.2.3", out: "dist", log: io.Discard, build: func(version string, p platform) ([]file, error) {
		return []file{{name: "coppice", content: fmt.Append(nil, version, p), executable: true}}, nil
	}}
}

func TestAReleaseHoldsWhatGitTracksAndIsReproducible(t *testing.T) {
	r := inClone(t)
	check(t, r.write([]string{"linux/amd64", "darwin/arm64"}))
	first, err := os.ReadFile("dist/SHA256SUMS")
	check(t, err)

	check(t, errors.Join(os.WriteFile("examples/secrets.yaml", nil, 0o600), os.Chmod("LICENSE", 0o700), os.Chtimes("README.md", time.Now(), time.Unix(1, 0))))
	r.out = "again"
	check(t, r.write([]string{"darwin/arm64", "linux/amd64"}))
	content, err := os.ReadFile("again/coppice_v1.2.3_linux_amd64.tar.gz")
	check(t, err)
	if want := fmt.Sprintf("_darwin_arm64.tar.gz\n%x  coppice_v1.2.3_linux_amd64.tar.gz\n", sha256.Sum256(content)); !strings.HasSuffix(string(first), want) {
		t.Errorf("the first SHA256SUMS does not hold the second archive:\n%s", first)
	}

	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	check(t, err)
	var got []string
	for entries := tar.NewReader(unzipped); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		if h.ModTime.Unix() != 1700000000 || h.Size == 0 {
			t.Errorf("%s has %d bytes, of %s", h.Name, h.Size, h.ModTime)
		}
		got = append(got, fmt.Sprintf("%o %s", h.Mode, strings.TrimPrefix(h.Name, "coppice_v1.2.3_linux_amd64")))
	}
	if diff := cmp.Diff([]string{
		"644 /LICENSE", "644 /README.md", "644 /completions/_coppice", "644 /completions/coppice.bash", "644 /completions/coppice.fish",
		"755 /coppice", "644 /docs/a page.md", "644 /examples/values.yaml",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFailedBuildLeavesNoChecksums(t *testing.T) {
	r := inClone(t)
	check(t, r.write([]string{"linux/amd64"}))
	r.build = func(string, platform) ([]file, error) { return nil, errors.New("no compiler") }
	err := r.write([]string{"linux/amd64"})
	if _, statErr := os.Stat("dist/SHA256SUMS"); err == nil || statErr == nil {
		t.Errorf("got %v, and of SHA256SUMS %v", err, statErr)
	}
}

func TestMistakesAreReportedTogether(t *testing.T) {
	_, err := release{version: "../1 -X"}.check([]string{"windows/amd64", "linux"})
	for _, want := range []string{"the version cannot be", `"windows/amd64"`, `"linux"`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, which lacks %s", err, want)
		}
	}
}
