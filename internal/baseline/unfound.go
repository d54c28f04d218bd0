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
	if dirs := site.NeighbourDirs(s.New.Dir); dirs != nil {
		return filepath.Dir(dirs[len(dirs)-1])
	}
	if parent := filepath.Dir(revision.Real(s.New.Dir)); exists(filepath.Join(parent, workloadsDir)) {
		return parent
	}
	return ""
}

// checkUnfound names the workload clusters that the plan has not found. An edit of what they share or inherit reaches them.
func (s *Sides) checkUnfound(ctx context.Context, top string) {
	patterns, known := site.ChosenNeighbours(ctx, s.New.Dir), realPaths(slices.Concat(s.neighbours, s.New.Workloads))
	var dirs []string
	for _, dir := range site.WorkloadsBelow(top) {
		isOwn := revision.Within(dir, revision.Real(s.New.Dir)) && (same(dir, s.New.Dir) || s.New.hasNamed(filepath.Base(dir)))
		if !isOwn && !slices.Contains(known, dir) && (patterns == nil || matches(patterns, filepath.Base(dir))) {
			dirs = append(dirs, shown(dir))
		}
	}
	if len(dirs) > 0 {
		s.hide("workload-left-out", "these look like workload clusters, and are not where a plan looks for them: %s. Give each with --workload, or list this environment's under workload_clusters", plan.Names(dirs))
	}
	missing := slices.DeleteFunc(patterns, func(pattern string) bool {
		hasIt := func(dir string) bool { return matches([]string{pattern}, filepath.Base(dir)) }
		return s.New.hasNamed(pattern) || slices.ContainsFunc(slices.Concat(known, dirs), hasIt)
	})
	if len(missing) > 0 {
		s.hide("workload-left-out", "no directory is found for these under workload_clusters: %s. Give each with --workload, or take it out of the list", plan.Names(missing))
	}
}
