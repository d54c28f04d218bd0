// Package revision lays out a site as a git revision has it.
package revision

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Checkout is a revision's files in a temporary directory. The repository is not touched.
type Checkout struct {
	// Copied names what git ignores in a chart. The checkout has that as it is now.
	Copied []string
	// Filtered are the working tree's paths of the revision's files that a filter has written.
	Filtered []string
	// top is the working tree, and tree its counterpart.
	top, tree, temp string
	// needed are the paths that will be read, relative to top.
	needed []string
	// names are those of all the revision's files, relative to top.
	names  []string
	gitDir string
}

// Open lays out what a site needs of the repository that dir is in, with its
// submodules. others are more paths that will be read. What git ignores, such
// as secrets.yaml, and what lies outside the repository, are links to what is there now.
func Open(ctx context.Context, rev, dir string, others ...string) (*Checkout, error) {
	top, err := repositoryOf(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot plan from a git revision, for %s: %w", dir, err)
	}
	return open(ctx, top, rev, dir, others)
}

// OpenOwn is Open for a revision of the directory's own repository, even if that is another's submodule.
func OpenOwn(ctx context.Context, rev, dir string) (*Checkout, error) {
	top, err := gitLine(ctx, dir, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	return open(ctx, top, rev, dir, nil)
}

func open(ctx context.Context, top, rev, dir string, others []string) (*Checkout, error) {
	tree, err := gitLine(ctx, top, "rev-parse", "--verify", "--quiet", "--end-of-options", rev+"^{tree}")
	if err != nil || rev == "" {
		return nil, fmt.Errorf("git has no revision %q in %s. In a shallow clone, fetch it first", rev, top)
	}
	if isAmbiguous(ctx, top, rev) {
		return nil, fmt.Errorf("the revision %q has several meanings in %s. Write its name in full, starting with refs/heads/, refs/tags/ or refs/remotes/", rev, top)
	}
	temp, err := os.MkdirTemp("", "coppice-revision-")
	if err != nil {
		return nil, err
	}
	c := &Checkout{top: top, temp: Real(temp)}
	c.tree = filepath.Join(c.temp, "root", top)
	for _, path := range append([]string{dir}, others...) {
		if relative, ok := enter(top, path); ok {
			c.needed = append(c.needed, relative)
		}
	}
	if err := c.layOut(ctx, ".", tree, c.needed); err != nil {
		c.Close()
		return nil, fmt.Errorf("the revision %s: %w", rev, err)
	}
	if _, err := os.Stat(c.Path(dir)); err != nil || !c.Holds(c.Path(dir)) && Real(c.Path(dir)) == Real(dir) {
		c.Close()
		return nil, fmt.Errorf("%s does not exist at the revision %s, or leads out of it", dir, rev)
	}
	return c, nil
}

// Path returns where a path is at the revision, whether or not it existed
// then. One outside the repository is as it is now.
func (c *Checkout) Path(path string) string {
	if relative, ok := enter(c.top, path); ok {
		return filepath.Join(c.tree, relative)
	}
	return path
}

// Holds reports whether a path leads to something of the revision, and not to what is there now.
func (c *Checkout) Holds(path string) bool { return Within(Real(path), c.tree) }

// Now returns the working tree's path for one that the checkout holds, and any other as it is.
func (c *Checkout) Now(path string) string {
	path = Real(path)
	if relative, err := filepath.Rel(c.tree, path); err == nil && filepath.IsLocal(relative) {
		return filepath.Join(c.top, relative)
	}
	return path
}

// Close removes the temporary directory.
func (c *Checkout) Close() { _ = os.RemoveAll(c.temp) }
