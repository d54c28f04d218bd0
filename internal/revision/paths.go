package revision

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

const (
	separator = string(filepath.Separator)
	// maxLinks is how many links Linux follows in one path.
	maxLinks = 40
)

// Real returns an absolute path without links. Of a path that does not exist, it resolves the part that does.
func Real(path string) string {
	path, _ = filepath.Abs(path) // without a working directory, nothing can be read either
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Real(parent), filepath.Base(path))
	}
	return path
}

// Within reports whether a path is a directory, or is below it. It follows no link.
func Within(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// walk follows a path as the kernel does, until stop is true of a place on the
// way. It returns that place, which may be a link, and the rest of the path.
func walk(path string, stop func(place string, isLink bool) bool) (place, rest string, stopped bool) {
	if !filepath.IsAbs(path) {
		// The shell's name for the working directory may lead through a link.
		cwd, _ := os.Getwd()
		path = cwd + separator + path
	}
	place, parts := separator, strings.Split(path, separator)
	for links := 0; len(parts) > 0 && links < maxLinks; {
		next := filepath.Join(place, parts[0])
		parts = parts[1:]
		target, err := os.Readlink(next)
		if stop(next, err == nil) {
			return next, strings.Join(parts, separator), true
		}
		if err != nil {
			place = next
			continue
		}
		if filepath.IsAbs(target) {
			place = separator
		}
		parts = append(strings.Split(target, separator), parts...)
		links++
	}
	return place, "", false
}

// enter returns a path relative to a working tree. It follows the links outside
// that tree, and leaves those inside it, which a revision may have otherwise.
func enter(top, path string) (relative string, ok bool) {
	place, rest, _ := walk(path, func(place string, isLink bool) bool { return isLink && Within(place, top) })
	relative, err := filepath.Rel(top, filepath.Join(place, rest))
	return relative, err == nil && filepath.IsLocal(relative)
}

// repositoryOf returns the working tree whose revisions say what a site was. That is
// the one that tracks a link to it, or else its own. A submodule gives way to
// the repository that holds it, if the command runs there.
func repositoryOf(ctx context.Context, dir string) (string, error) {
	link, _, tracked := walk(dir, func(place string, isLink bool) bool {
		if !isLink {
			return false
		}
		_, err := gitLine(ctx, filepath.Dir(place), "ls-files", "--error-unmatch", "--", ":(literal)"+filepath.Base(place))
		return err == nil
	})
	if tracked {
		dir = filepath.Dir(link)
	}
	top, err := gitLine(ctx, dir, "rev-parse", "--show-toplevel")
	for cwd := Real("."); err == nil && !Within(cwd, top); {
		var outer string
		outer, err = gitLine(ctx, top, "rev-parse", "--show-superproject-working-tree")
		if outer == "" || !Within(cwd, outer) {
			break
		}
		top = outer
	}
	return top, err
}
