package baseline

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/revision"
	"coppice.dev/coppice/internal/site"
)

// edit says where a directory that may be a workload cluster is edited.
type edit int

const (
	unedited edit = iota
	// inSylvasBase is an edit of what Sylva gives every cluster, or one that the old side cannot show. Neither tells an example from a real one.
	inSylvasBase
	// inOwnFiles is an edit of its directory, or of any other file that it reads.
	inOwnFiles
)

func (s *Sides) editOf(ctx context.Context, c candidate) edit {
	if c.old == nil || c.new == nil || !sameTree(c.old.Dir, c.new.Dir) {
		return inOwnFiles
	}
	isKept := func(file string) bool { return sameTree(s.then(file), file) }
	switch {
	case !same(c.old.Dir, c.new.Dir):
	case s.opts.From == "" && s.opts.FromCatalog != "" && s.oldCatalogHasSite():
		isKept = func(file string) bool { return s.inOldCatalog(file) == "" || sameTree(s.inOldCatalog(file), file) }
		if !isKept(c.new.Dir) {
			return inOwnFiles
		}
	case s.oneSite():
		return unedited
	case !c.new.Example && !c.new.Base:
		// The old side has no version of it.
		return inSylvasBase
	default:
		// It is taken for a part of the checkout of Sylva that both sides share.
		if revision.Edited(ctx, append(site.References(c.new.Dir), c.new.Dir)...) {
			return inSylvasBase
		}
		return unedited
	}
	found := unedited
	for _, file := range site.References(c.new.Dir) {
		switch {
		case isKept(file):
		case isSylvasBase(file):
			found = inSylvasBase
		default:
			return inOwnFiles
		}
	}
	return found
}

func isSylvasBase(file string) bool {
	dirs := strings.Split(filepath.ToSlash(filepath.Dir(file)), "/")
	dirs = dirs[slices.Index(dirs, "environment-values")+1:]
	return slices.ContainsFunc(dirs, func(dir string) bool { return dir == "components" || site.IsSylvasBase(dir) })
}

// checkBases finds the bases that differ in --from-catalog, where the site is its own old side.
func (s *Sides) checkBases() {
	if !s.oneSite() || s.opts.FromCatalog == "" {
		return
	}
	dirs := append([]string{s.New.Dir}, s.New.Workloads...)
	var edited []string
	for _, dir := range dirs {
		for _, file := range site.References(absolute(dir)) {
			isOwn := slices.ContainsFunc(dirs, func(dir string) bool { return revision.Within(file, revision.Real(dir)) })
			if then := s.inOldCatalog(file); then != "" && !isOwn && exists(then) && !sameTree(then, file) {
				edited = append(edited, shown(file))
			}
		}
	}
	if len(edited) > 0 {
		s.hide("new-side-only", "these files differ in %s, and both sides are based on them as they are now: %s", s.opts.FromCatalog, plan.Names(sorted(edited)))
	}
}
