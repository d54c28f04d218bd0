package revision

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// rulesDir holds the revision's .gitignore files, most of which may be outside the part that is laid out.
func (c *Checkout) rulesDir() string { return filepath.Join(c.temp, "rules") }

// remember keeps the names and the ignore rules of the whole revision.
func (c *Checkout) remember(ctx context.Context, index []string, entries []entry) error {
	var rules strings.Builder
	for _, e := range entries {
		c.names = append(c.names, e.name)
		if path.Base(e.name) == ".gitignore" && e.mode != modeSubmodule && e.mode != modeLink {
			rules.WriteString(e.name + "\x00")
		}
	}
	if err := os.MkdirAll(c.rulesDir(), 0o700); err != nil {
		return err
	}
	var err error
	if c.gitDir, err = gitLine(ctx, c.top, "rev-parse", "--absolute-git-dir"); err != nil {
		return err
	}
	_, err = git(ctx, c.top, index, rules.String(), "checkout-index", "-z", "--stdin", "--prefix="+c.rulesDir()+"/")
	return err
}

// Ignored returns those of some paths of the working tree that git ignored at the revision.
func (c *Checkout) Ignored(ctx context.Context, paths ...string) map[string]bool {
	var names []string
	for _, p := range paths {
		if relative, err := filepath.Rel(c.top, p); err == nil && filepath.IsLocal(relative) {
			names = append(names, relative)
		}
	}
	ignored := map[string]bool{}
	if len(names) == 0 {
		return ignored
	}
	env := []string{"GIT_DIR=" + c.gitDir, "GIT_WORK_TREE=" + c.rulesDir()}
	out, _ := git(ctx, c.rulesDir(), env, strings.Join(names, "\x00"), "check-ignore", "--no-index", "-z", "--stdin") // it fails if there is none
	for _, name := range split(out) {
		ignored[filepath.Join(c.top, name)] = true
	}
	return ignored
}

// Files returns the working tree's path for each file of the revision, laid out or not.
func (c *Checkout) Files() []string {
	paths := make([]string, len(c.names))
	for i, name := range c.names {
		paths[i] = filepath.Join(c.top, name)
	}
	return paths
}

// EditsMatching returns the working tree's files that have gained or lost, since rev, a line that matches a POSIX expression in any case.
func (c *Checkout) EditsMatching(ctx context.Context, rev, expression string) (paths []string) {
	out, _ := git(ctx, c.top, nil, "", "--no-optional-locks", "diff", "-z", "--name-only", "--no-renames", "--no-textconv", "-i", "-G"+expression, "--end-of-options", rev, "--") // Open has found the revision
	for _, name := range split(out) {
		paths = append(paths, filepath.Join(c.top, name))
	}
	return paths
}
