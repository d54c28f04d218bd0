// Package revision lays out a site as a git revision has it.
package revision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Checkout is a revision's files in a temporary directory. The repository is not touched.
type Checkout struct {
	// top is the working tree, and tree its counterpart.
	top, tree, temp string
}

// Open lays out what a site needs of the repository that dir is in. Files that
// git ignores, such as secrets.yaml, are links to the working tree's. others
// are more directories that will be read.
func Open(ctx context.Context, rev, dir string, others ...string) (_ *Checkout, err error) {
	top, err := git(ctx, dir, nil, "", "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, fmt.Errorf("cannot plan from a git revision, for %s: %w", dir, err)
	}
	c := &Checkout{top: strings.TrimSuffix(top, "\n")}
	commit, err := git(ctx, dir, nil, "", "rev-parse", "--verify", "--quiet", "--end-of-options", rev+"^{tree}")
	if err != nil || rev == "" {
		return nil, fmt.Errorf("git has no revision %q here. In a shallow clone, fetch it first", rev)
	}
	if err := checkSize(ctx, c.top, strings.TrimSpace(commit), nil, false); err != nil {
		return nil, fmt.Errorf("the revision %s: %w", rev, err)
	}
	if c.temp, err = os.MkdirTemp("", "coppice-revision-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	c.tree = filepath.Join(c.temp, "tree")
	// An index of its own lets git apply the same filters as in any checkout.
	index := []string{"GIT_INDEX_FILE=" + filepath.Join(c.temp, "index")}
	if _, err := git(ctx, c.top, index, "", "read-tree", "--no-sparse-checkout", strings.TrimSpace(commit)); err != nil {
		return nil, err
	}
	var scope []string
	for _, d := range append([]string{dir}, others...) {
		if relative, ok := c.relative(d); ok {
			scope = append(scope, ":(literal)"+filepath.ToSlash(relative))
		}
	}
	staged, err := git(ctx, c.top, index, "", append([]string{"ls-files", "-z", "--stage", "--"}, scope...)...)
	if err != nil {
		return nil, err
	}
	if staged == "" {
		return nil, fmt.Errorf("%s does not exist at the revision %s", dir, rev)
	}
	for _, entry := range split(staged) {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000") && holdsClusters(name) {
			return nil, fmt.Errorf("%s is a submodule, which a revision does not include: check the old side out, and give --from DIR", name)
		}
	}
	if slices.ContainsFunc(split(staged), reachesOut) {
		scope = nil
	}
	if err := checkSize(ctx, c.top, strings.TrimSpace(commit), scope, true); err != nil {
		return nil, fmt.Errorf("the revision %s: %w", rev, err)
	}
	files, err := git(ctx, c.top, index, "", append([]string{"ls-files", "-z", "--"}, scope...)...)
	if err != nil {
		return nil, err
	}
	if _, err := git(ctx, c.top, index, files, "checkout-index", "-z", "--stdin", "--prefix="+c.tree+"/"); err != nil {
		return nil, err
	}
	return c, c.linkIgnored(ctx, scope)
}

// holdsClusters reports whether a directory that was left empty would pass for a site without some workload clusters.
func holdsClusters(dir string) bool {
	return slices.Contains(strings.Split(dir, "/"), "workload-clusters")
}

// reachesOut reports whether an index entry may refer to files elsewhere in the repository.
func reachesOut(entry string) bool {
	_, name, _ := strings.Cut(entry, "\t")
	return strings.HasPrefix(entry, "120000") || strings.HasPrefix(strings.ToLower(path.Base(name)), "kustomization")
}

func (c *Checkout) linkIgnored(ctx context.Context, scope []string) error {
	ignored, err := git(ctx, c.top, nil, "", append([]string{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--"}, scope...)...)
	if err != nil {
		return err
	}
	for _, name := range split(ignored) {
		// What is ignored in a directory that the revision lacks was not there then.
		err := os.Symlink(filepath.Join(c.top, name), filepath.Join(c.tree, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// Path returns where a directory is at the revision, and whether it existed
// then. One outside the repository is as it is now.
func (c *Checkout) Path(dir string) (string, bool) {
	relative, ok := c.relative(dir)
	if !ok {
		return dir, true
	}
	then := filepath.Join(c.tree, relative)
	_, err := os.Stat(then)
	return then, !errors.Is(err, fs.ErrNotExist)
}

func (c *Checkout) relative(dir string) (string, bool) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if err != nil {
		return "", false
	}
	relative, err := filepath.Rel(c.top, absolute)
	return relative, err == nil && filepath.IsLocal(relative)
}

// Close removes the temporary directory.
func (c *Checkout) Close() { _ = os.RemoveAll(c.temp) }

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

func git(ctx context.Context, dir string, env []string, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, append(os.Environ(), env...), strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if message := strings.TrimSpace(stderr.String()); err != nil && message != "" {
		return "", fmt.Errorf("git %s: %s", args[0], message)
	} else if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return string(out), nil
}
