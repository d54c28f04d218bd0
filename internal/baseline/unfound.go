package baseline

import (
	"context"
	"path/filepath"
	"slices"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/revision"
	"coppice.dev/coppice/internal/site"
)

// repository returns the directory that holds the site and the other environments, or "" for a plain site that stands alone.
func (s *Sides) repository() string {
	if top := revision.WorkTree(s.New.Dir); top != "" {
		return top
	}
	var top string
	if dirs := site.NeighbourDirs(s.New.Dir); dirs != nil {
		top = filepath.Dir(dirs[len(dirs)-1])
	} else if parent := filepath.Dir(revision.Real(s.New.Dir)); exists(filepath.Join(parent, workloadsDir)) {
		top = parent
	}
	// Two exports may correspond from higher up.
	if root := revision.Real(s.newRoot); top != "" && s.newRoot != "" && revision.Within(top, root) && !revision.Within(revision.Real(s.oldRoot), root) {
		return root
	}
	return top
}

// checkUnfound names the workload clusters that the plan has not found. An edit of what they share or inherit reaches them.
// So does one of their own files, which the old side may not have.
func (s *Sides) checkUnfound(ctx context.Context, top string) {
	code := "workload-unfound"
	if s.isEdited() || !sameTree(chartOf(s.Old.Catalog), chartOf(s.New.Catalog)) {
		code = "workload-left-out"
	} else if s.oneSite() {
		return
	}
	patterns, known := site.ChosenNeighbours(ctx, s.New.Dir), realPaths(slices.Concat(s.neighbours, s.New.Workloads))
	var dirs []string
	for _, dir := range site.WorkloadsBelow(top, revision.Real(topOf(s.New.Catalog))) {
		isOwn := revision.Within(dir, revision.Real(s.New.Dir)) && (same(dir, s.New.Dir) || s.New.hasNamed(filepath.Base(dir)))
		if !isOwn && !slices.Contains(known, dir) && (patterns == nil || matches(patterns, filepath.Base(dir))) {
			dirs = append(dirs, shown(dir))
		}
	}
	if len(dirs) > 0 {
		s.hide(code, "these look like workload clusters, and are not where a plan looks for them: %s. Give each with --workload, or list this environment's under workload_clusters", plan.Names(dirs))
	}
	missing := slices.DeleteFunc(patterns, func(pattern string) bool {
		hasIt := func(dir string) bool { return matches([]string{pattern}, filepath.Base(dir)) }
		return s.New.hasNamed(pattern) || slices.ContainsFunc(slices.Concat(known, dirs), hasIt)
	})
	if len(missing) > 0 {
		s.hide(code, "no directory is found for these under workload_clusters: %s. Give each with --workload, or take it out of the list", plan.Names(missing))
	}
}
