package baseline

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/revision"
)

// notDeployed matches the paths of a checkout of Sylva that are for people, for git or for a pipeline.
var notDeployed = regexp.MustCompile(`(^|/)(README\.md|LICENSE|CODEOWNERS|\.gitignore)$|^[^/]+\.md$|^(docs|img|\.gitlab|\.github)/|^(\.gitlab-ci\.yml|renovate\.json)$`)

// checkCheckout names the files of Sylva's checkout that differ. Flux hands all of it to every unit, and there are more ways
// to read a file than a plan follows. So each counts, unless it is known to be no part of what is deployed. own is as in Uncommitted.
func (s *Sides) checkCheckout(ctx context.Context, own []string) {
	if s.New.Catalog == "" {
		return
	}
	now, then := revision.Real(topOf(s.New.Catalog)), revision.Real(topOf(s.Old.Catalog))
	// The plan compares the values that these give, or names the cluster that it leaves out.
	planned := realPaths(slices.Concat([]string{filepath.Join(now, "environment-values"), s.New.Dir}, s.New.Workloads, s.New.Trace.Read, s.opts.Files))
	for _, path := range []string{s.New.Facts, s.New.ClusterChart} {
		if path != "" {
			planned = append(planned, revision.Real(path))
		}
	}
	units := deployed(now, own)
	names := slices.DeleteFunc(differingFiles(then, now), func(name string) bool {
		holds := func(dir string) bool { return dir != now && revision.Within(filepath.Join(now, name), dir) }
		return notDeployed.MatchString(name) || slices.ContainsFunc(planned, holds) && !slices.ContainsFunc(units, holds)
	})
	// Flux gets only what is committed.
	untrackedNow, untrackedThen := revision.Untracked(ctx, now), revision.Untracked(ctx, then)
	names = slices.DeleteFunc(names, func(name string) bool {
		lacks := func(top string, untracked []string) bool {
			path := filepath.Join(top, name)
			return !exists(path) || slices.ContainsFunc(untracked, func(dir string) bool { return revision.Within(path, dir) })
		}
		return lacks(now, untrackedNow) && lacks(then, untrackedThen)
	})
	if len(names) > 0 {
		s.hide("checkout-changed", "these files of Sylva's checkout change. This plan shows what it sees the chart and the units make of them, and a cluster may make more: %s", plan.Names(names))
	}
}

// topOf returns the checkout of a catalog. A chart that is kept elsewhere stands alone.
func topOf(catalog string) string {
	if top := filepath.Join(revision.Real(catalog), "..", ".."); chartOf(catalog) == catalog && same(chartOf(top), catalog) {
		return top
	}
	return catalog
}
