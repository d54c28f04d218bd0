package revision

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// The modes of git's entries that are no files.
const (
	modeLink      = "120000"
	modeSubmodule = "160000"
)

// entry is a line of an index.
type entry struct {
	mode, object, name string
	// skipped is set when a sparse checkout leaves it out.
	skipped bool
	// assumed is set when git takes its file for unchanged without a look.
	assumed bool
}

func listIndex(ctx context.Context, top string, env []string) ([]entry, error) {
	out, err := git(ctx, top, env, "", "ls-files", "-z", "--stage", "-v")
	var entries []entry
	for _, line := range split(out) {
		about, name, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); len(fields) >= 3 {
			tag := strings.ToUpper(fields[0])
			entries = append(entries, entry{skipped: tag == "S", assumed: tag != fields[0], mode: fields[1], object: fields[2], name: name})
		}
	}
	return entries, err
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

// gitLine returns the one line that a command prints.
func gitLine(ctx context.Context, dir string, args ...string) (string, error) {
	out, err := git(ctx, dir, nil, "", args...)
	return strings.TrimSuffix(out, "\n"), err
}

// plainPaths undoes the variables under which git reads a path otherwise, or refuses it.
var plainPaths = []string{"GIT_LITERAL_PATHSPECS=0", "GIT_GLOB_PATHSPECS=0", "GIT_NOGLOB_PATHSPECS=0", "GIT_ICASE_PATHSPECS=0"}

// isAmbiguous reports whether a revision's name is that of several refs. git takes one, and only warns.
func isAmbiguous(ctx context.Context, dir, rev string) bool {
	cmd := command(ctx, dir, []string{"LC_ALL=C"}, "-c", "core.warnAmbiguousRefs=true", "rev-parse", "--verify", "--end-of-options", rev)
	out, _ := cmd.CombinedOutput() // the caller has found the revision
	return bytes.Contains(out, []byte("is ambiguous"))
}

func command(ctx context.Context, dir string, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), plainPaths, env)
	return cmd
}

func git(ctx context.Context, dir string, env []string, stdin string, args ...string) (string, error) {
	cmd := command(ctx, dir, env, args...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if message := strings.TrimSpace(stderr.String()); err != nil && message != "" {
		return "", fmt.Errorf("git %s: %s", args[0], message)
	} else if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return string(out), nil
}
