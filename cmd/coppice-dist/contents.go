package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	program         = "./cmd/coppice"
	versionVariable = "coppice.dev/coppice/internal/cli.version"
)

// run returns what a program prints.
func run(env []string, name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", name, args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

// sourceDate is $SOURCE_DATE_EPOCH, or else the date of the commit.
func sourceDate() (time.Time, error) {
	committed, err := run(nil, "git", "log", "-1", "--no-show-signature", "--format=%ct")
	if err != nil {
		return time.Time{}, fmt.Errorf("a release is built in a clone: %w", err)
	}
	seconds, err := strconv.ParseInt(cmp.Or(os.Getenv("SOURCE_DATE_EPOCH"), committed), 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("SOURCE_DATE_EPOCH must be a number of seconds: %w", err)
	}
	return time.Unix(seconds, 0), nil
}

// commonFiles returns the manual, the examples and the completions. It only
// takes what git tracks, so a secrets.yaml left among the examples stays out.
func commonFiles() (files []file, _ error) {
	tracked, err := run(nil, "git", "ls-files", "-z", "--", "LICENSE", "README.md", "CHANGELOG.md", "docs", "examples")
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(tracked, "\x00"), "\x00") {
		content, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name: name, content: content})
	}
	// The scripts ask the program for every word, so its name is all that they hold of it.
	root := &cobra.Command{Use: "coppice"}
	var bash, zsh, fish bytes.Buffer
	err = errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	return append(files,
		file{name: "completions/coppice.bash", content: bash.Bytes()},
		file{name: "completions/_coppice", content: zsh.Bytes()},
		file{name: "completions/coppice.fish", content: fish.Bytes()},
	), err
}

// build returns the program, and the licences of what is linked into it.
func build(version string, p platform) ([]file, error) {
	scratch, err := os.MkdirTemp("", "coppice-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	// The builder's own flags, workspace and stray files must not reach the bytes.
	env := []string{"CGO_ENABLED=0", "GOOS=" + p.os, "GOARCH=" + p.arch, "GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off", "GOFLAGS=-buildvcs=false"}
	path := filepath.Join(scratch, "coppice")
	if _, err := run(env, "go", "build", "-trimpath", "-ldflags", "-s -w -X "+versionVariable+"="+version, "-o", path, program); err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	notices, err := licences(env)
	return []file{{name: "coppice", content: binary, executable: true}, {name: "THIRD-PARTY-LICENSES", content: notices}}, err
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// licences joins the licences and notices of Go and of each module that the program imports.
func licences(env []string) ([]byte, error) {
	goroot, err := run(env, "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	listed, err := run(env, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", program)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq("Go\t"+goroot+"\n"+listed, "\n"))) {
		module, dir, _ := strings.Cut(line, "\t")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !licenceName.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&out, "===== %s: %s\n\n%s\n", module, entry.Name(), text)
		}
	}
	return out.Bytes(), nil
}
