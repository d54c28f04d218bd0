package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/textfile"
)

// patternCharacter matches what a .gitignore does not take as itself.
var patternCharacter = regexp.MustCompile(`[\\*?\[ ]`)

// KeepOutOfGit sees to it that `git add` does not take a file with a secret, which need not exist yet.
// Unless Git ignores it already, it adds a line to the .gitignore beside it. Outside
// a repository it does so only below one of the directories that may become one.
func KeepOutOfGit(ctx context.Context, path string, mayBecomeRepository ...string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	dir, name := filepath.Split(path)
	git := func(args ...string) bool {
		return exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Run() == nil
	}
	holds := func(parent string) bool {
		parent, err := filepath.Abs(parent)
		return err == nil && strings.HasPrefix(path, parent+string(filepath.Separator))
	}
	switch {
	case git("ls-files", "--error-unmatch", "--", ":(literal)"+name):
		return fmt.Errorf("%s is in Git, and would get an administrator's key: run `git rm --cached` on it, or name another file with --kubeconfig", path)
	case git("check-ignore", "--quiet", "--", "./"+name):
		return nil
	case !git("rev-parse", "--show-toplevel") && !slices.ContainsFunc(mayBecomeRepository, holds):
		return nil
	}
	if err := appendLine(filepath.Join(dir, ".gitignore"), name); err != nil {
		return fmt.Errorf("cannot keep %s out of Git: %w", path, err)
	}
	return nil
}

func appendLine(gitignore, name string) error {
	pattern := patternCharacter.ReplaceAllString(name, `\$0`)
	content, err := textfile.ReadRegularBytes(gitignore, textfile.MaxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if lines := strings.Split(string(content), "\n"); slices.Contains(lines, pattern) || slices.Contains(lines, "/"+pattern) {
		return nil
	}
	if len(content) > 0 && content[len(content)-1] != '\n' {
		content = append(content, '\n')
	}
	return os.WriteFile(gitignore, fmt.Appendf(content, "/%s\n", pattern), 0o644)
}
