package revision

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func isTop(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// WorkTree returns the top of the working tree that a path is in, or "".
func WorkTree(path string) string {
	for dir := Real(path); ; dir = filepath.Dir(dir) {
		if isTop(dir) {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// byWorkTree sorts paths by their working tree, and makes them relative to it. It drops those that are in none.
func byWorkTree(paths []string) map[string][]string { return byTop(paths, WorkTree) }

func byTop(paths []string, topOf func(path string) string) map[string][]string {
	trees := map[string][]string{}
	for _, path := range paths {
		if top := topOf(path); top != "" {
			relative, _ := filepath.Rel(top, Real(path)) // both are absolute
			trees[top] = append(trees[top], relative)
		}
	}
	return trees
}

// Edited reports whether a file under a path differs from the last commit, or is new and not ignored.
func Edited(ctx context.Context, paths ...string) bool {
	for top, names := range byWorkTree(paths) {
		out, _ := git(ctx, top, nil, "", append([]string{"--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none", "--"}, names...)...)
		if out != "" || slices.ContainsFunc(hiddenEdits(ctx, top), func(name string) bool { return touches(name, names) }) {
			return true
		}
	}
	return false
}

// hiddenEdits returns the edited files under a directory at which git does not look, since they are marked
// skip-worktree or assume-unchanged. They are relative to it. A marked link counts, edited or not.
func hiddenEdits(ctx context.Context, dir string) (edited []string) {
	entries, _ := listIndex(ctx, dir, nil) // CanTell reports a git that does not answer
	var marked []entry
	var paths strings.Builder
	for _, e := range entries {
		if !e.skipped && !e.assumed || e.mode == modeSubmodule {
			continue
		}
		path := filepath.Join(Real(dir), e.name)
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			marked = append(marked, e)
			fmt.Fprintln(&paths, path)
		} else if err == nil || !e.skipped {
			edited = append(edited, e.name)
		}
	}
	if len(marked) == 0 {
		return edited
	}
	out, _ := git(ctx, dir, nil, paths.String(), "hash-object", "--stdin-paths") // without hashes, all count as edited
	hashes := strings.Fields(out)
	for i, e := range marked {
		if len(hashes) != len(marked) || hashes[i] != e.object {
			edited = append(edited, e.name)
		}
	}
	return edited
}

// Gaps returns what git tracks under some paths, and what their working tree does not have as it is tracked:
// the directories that a sparse checkout leaves out, and the submodules that are not at their commit.
func Gaps(ctx context.Context, paths ...string) []string {
	trees := byWorkTree(paths)
	for _, top := range slices.Collect(maps.Keys(trees)) {
		// It may be a submodule itself.
		if outer := WorkTree(filepath.Dir(top)); outer != "" && outer != top {
			relative, _ := filepath.Rel(outer, top) // both are absolute
			trees[outer] = append(trees[outer], relative)
		}
	}
	gaps := map[string]bool{}
	for top, names := range trees {
		entries, _ := listIndex(ctx, top, nil) // a plan between directories needs no git
		for _, e := range entries {
			if !e.skipped && e.mode != modeSubmodule || !touches(e.name, names) {
				continue
			}
			path := filepath.Join(top, e.name)
			if e.mode == modeSubmodule {
				head, _ := gitLine(ctx, path, "rev-parse", "HEAD") // without one, it is not at its commit
				gaps[path] = head != e.object
			} else if _, err := os.Lstat(path); err != nil {
				gaps[filepath.Dir(path)] = true
			}
		}
	}
	maps.DeleteFunc(gaps, func(_ string, isGap bool) bool { return !isGap })
	return slices.Sorted(maps.Keys(gaps))
}

// Shallow returns those of some directories that are in a clone with only a part of its history.
func Shallow(ctx context.Context, dirs ...string) (shallow []string) {
	for top, names := range byWorkTree(dirs) {
		if answer, _ := gitLine(ctx, top, "rev-parse", "--is-shallow-repository"); answer == "true" {
			for _, name := range names {
				shallow = append(shallow, filepath.Join(top, name))
			}
		}
	}
	slices.Sort(shallow)
	return shallow
}

// Deleted returns those of some directories from which a commit up to rev has deleted a file.
func Deleted(ctx context.Context, rev string, dirs ...string) (deleted []string) {
	for top, names := range byWorkTree(dirs) {
		// Another repository does not know the revision.
		out, _ := git(ctx, top, nil, "", append([]string{"--literal-pathspecs", "log", "-z", "--format=", "-m", "--name-only", "--no-renames", "--diff-filter=D", "--end-of-options", rev, "--"}, names...)...)
		files := split(out)
		for _, name := range names {
			if slices.ContainsFunc(files, func(file string) bool { return Within(filepath.Join(top, file), filepath.Join(top, name)) }) {
				deleted = append(deleted, filepath.Join(top, name))
			}
		}
	}
	slices.Sort(deleted)
	return deleted
}

// Untracked returns the files and the directories under a path that git does not track, ignored or not.
func Untracked(ctx context.Context, dir string) (paths []string) {
	for top, names := range byWorkTree([]string{dir}) {
		out, _ := git(ctx, top, nil, "", append([]string{"--literal-pathspecs", "ls-files", "-z", "--others", "--directory", "--"}, names...)...) // without git, all counts as tracked
		for _, name := range split(out) {
			// A copy that git knows nothing of stands for a checkout of its own.
			if path := filepath.Join(top, name); !Within(Real(dir), path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// Uncommitted returns the tracked files under a directory that differ from the last commit, relative to it.
func Uncommitted(ctx context.Context, dir string) []string {
	if WorkTree(dir) == "" {
		return nil
	}
	out, _ := git(ctx, dir, nil, "", "--no-optional-locks", "diff", "-z", "--name-only", "--no-renames", "--relative", "--ignore-submodules=untracked", "HEAD", "--", ".") // it fails without a commit
	return append(split(out), hiddenEdits(ctx, dir)...)
}

// Grep names the tracked files under a directory that have a line which matches, less some paths. Outside a repository there are none.
func Grep(ctx context.Context, dir, expression string, except ...string) []string {
	args := []string{"grep", "-z", "-l", "-I", "-G", "-e", expression, "--", "."}
	for _, path := range except {
		args = append(args, ":(exclude)"+path)
	}
	out, _ := git(ctx, dir, nil, "", args...) // it fails if nothing matches
	return split(out)
}

// IsHead reports whether a revision is the commit that a directory has checked out.
func IsHead(ctx context.Context, dir, rev string) bool {
	commit, err := gitLine(ctx, dir, "rev-parse", "--verify", "--quiet", "--end-of-options", rev+"^{commit}")
	head, _ := gitLine(ctx, dir, "rev-parse", "HEAD") // without a repository, the first has failed too
	return err == nil && commit == head
}

// Origin returns the URL of a checkout's remote origin, or "" if it has none or that is a directory. It may hold a password.
func Origin(ctx context.Context, dir string) string {
	url, err := gitLine(ctx, dir, "remote", "get-url", "origin")
	if err != nil || !strings.Contains(url, ":") || strings.HasPrefix(url, "file:") {
		return ""
	}
	return url
}
