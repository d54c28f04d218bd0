// Package baseline finds both sides of a plan that needs no cluster: where the
// site, its workload clusters and its charts are on each, and what neither side can show.
package baseline

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/revision"
	"coppice.dev/coppice/internal/site"
)

// Side is where the inputs of one side are.
type Side struct {
	Dir       string
	Workloads []string
	// These are for Sylva's chart.
	Catalog, ClusterChart, Facts string
	// Trace is to be given to the site's reader.
	Trace *site.Trace
}

// Options is what the command line says.
type Options struct {
	New Side
	// From is a directory or git:REV. Without it, the old side is the site itself.
	From string
	// Files are those of -f, which only the new side gets.
	Files []string
	// Set says that it gets values from --set too.
	Set bool
	// FromCatalog and FromClusterChart take the place of those that would be found.
	FromCatalog, FromClusterChart string
}

// Sides are both sides of a plan. The old one has a ClusterChart only if that is another chart.
type Sides struct {
	Old, New Side
	opts     Options
	// checkout is nil unless the old side is a revision.
	checkout *revision.Checkout
	// newRoot and oldRoot are the directories that correspond, if it is not.
	newRoot, oldRoot string
	// newTree and oldTree are the tops of the sides' git checkouts, with --from DIR.
	newTree, oldTree string
	limits           []plan.Limit
	// neighbours are the directories that FindWorkloads has planned, or has accounted for.
	neighbours []string
}

// Open finds the old side. It stays on disk until Close.
func Open(ctx context.Context, opts Options) (_ *Sides, err error) {
	s := &Sides{New: opts.New, opts: opts}
	s.Old.Dir = cmp.Or(opts.From, s.New.Dir)
	if rev, ok := strings.CutPrefix(opts.From, "git:"); ok {
		others := slices.Concat(s.New.Workloads, opts.Files, []string{s.New.Catalog, s.New.ClusterChart, s.New.Facts})
		if s.New.Catalog != "" {
			// Any file of the repository may be another cluster's.
			others = append(others, revision.WorkTree(s.New.Dir))
		}
		others = slices.DeleteFunc(others, func(path string) bool { return path == "" })
		if s.checkout, err = revision.Open(ctx, rev, s.New.Dir, others...); err != nil {
			return nil, err
		}
		if moved := s.movedWorkloads(s.checkout.Files); len(moved) > 0 {
			// Only what was asked for is laid out.
			s.checkout.Close()
			if s.checkout, err = revision.Open(ctx, rev, s.New.Dir, slices.Concat(others, moved)...); err != nil {
				return nil, err
			}
			for _, dir := range moved {
				s.Old.Workloads = append(s.Old.Workloads, s.checkout.Path(dir))
			}
		}
		s.Old.Dir = s.checkout.Path(s.New.Dir)
	} else {
		s.newRoot, s.oldRoot = roots(s.New.Dir, s.Old.Dir)
		s.newTree, s.oldTree = revision.WorkTree(s.New.Dir), revision.WorkTree(s.Old.Dir)
		for _, dir := range s.movedWorkloads(s.otherTreesFiles) {
			s.Old.Workloads = append(s.Old.Workloads, s.then(dir))
		}
	}
	s.New.Workloads = slices.Clone(s.New.Workloads)
	for _, dir := range s.New.Workloads {
		s.addOldWorkload(dir)
	}
	s.findCharts(ctx)
	s.New.Trace, s.Old.Trace = s.traces(ctx)
	return s, nil
}

// Close removes what was laid out.
func (s *Sides) Close() {
	if s.checkout != nil {
		s.checkout.Close()
	}
}

// roots drops the end that two paths share: repo/env/prod and base/env/prod give repo and base.
func roots(a, b string) (string, string) {
	a, b = absolute(a), absolute(b)
	for a != b && filepath.Base(a) == filepath.Base(b) {
		a, b = filepath.Dir(a), filepath.Dir(b)
	}
	return a, b
}

// then returns where a path of the new side is on the old one, whether or not it exists. It is the same path if both sides share it.
func (s *Sides) then(path string) string {
	if s.checkout != nil {
		return s.checkout.Path(path)
	}
	for _, form := range []func(string) string{absolute, revision.Real} {
		if relative, err := filepath.Rel(form(s.newRoot), form(path)); err == nil && filepath.IsLocal(relative) && !revision.Within(form(path), form(s.oldRoot)) {
			return filepath.Join(s.oldRoot, relative)
		}
	}
	// A site that has another name in the old checkout shares no end with it.
	if s.newTree != "" && s.oldTree != "" && s.newTree != s.oldTree && revision.WorkTree(path) == s.newTree {
		if relative, err := filepath.Rel(revision.Real(s.newTree), revision.Real(path)); err == nil && exists(filepath.Join(s.oldTree, relative)) {
			return filepath.Join(s.oldTree, relative)
		}
	}
	return path
}

// addOldWorkload gives the old side a workload cluster of the new one, unless that is new.
func (s *Sides) addOldWorkload(dir string) {
	switch then := s.then(dir); {
	case exists(then):
		s.Old.Workloads = append(s.Old.Workloads, then)
	case s.checkout == nil && !exists(filepath.Dir(then)), s.checkout == nil && slices.Contains([]string{"", s.newTree}, revision.WorkTree(then)):
		// The old side is a copy of the site alone, which does not tell whether this cluster is new.
		s.Old.Workloads = append(s.Old.Workloads, dir)
	}
}

func (s *Sides) findCharts(ctx context.Context) {
	if s.New.Catalog == "" {
		return
	}
	s.Old.Catalog, s.Old.ClusterChart, s.Old.Facts = s.opts.FromCatalog, s.opts.FromClusterChart, s.New.Facts
	if s.Old.Catalog == "" {
		s.Old.Catalog = s.oldChart(ctx, s.New.Catalog, "--from-catalog")
	}
	if s.Old.ClusterChart == "" && s.New.ClusterChart != "" {
		// An unchanged chart cannot stand for two versions that the values name.
		if then := s.oldChart(ctx, s.New.ClusterChart, "--from-cluster-chart"); !sameTree(then, s.New.ClusterChart) {
			s.Old.ClusterChart = then
		}
	}
	if then := s.then(s.New.Facts); s.New.Facts != "" && exists(then) {
		s.Old.Facts = then
	}
}

// oldChart returns the old side's checkout or chart. If it has none, that is the new side's.
func (s *Sides) oldChart(ctx context.Context, dir, flag string) string {
	then := s.then(dir)
	if s.opts.FromCatalog != "" && s.inOldCatalog(dir) != "" && exists(s.inOldCatalog(dir)) {
		then = s.inOldCatalog(dir)
	}
	// A submodule that is not checked out is an empty directory.
	isLacking := !same(then, dir) && (exists(then) || s.oldTree != "" && s.oldTree != s.newTree && revision.WorkTree(filepath.Dir(absolute(dir))) == s.newTree)
	found := exists(filepath.Join(then, "Chart.yaml")) || exists(filepath.Join(then, "charts", "sylva-units"))
	switch {
	case found && !same(then, dir):
		return then
	case isLacking, s.checkout != nil && s.checkout.Holds(then):
		s.hide("chart-shared", "%s does not have %s, so both sides use it as it is now. Give the old one with %s", cmp.Or(s.opts.From, s.opts.FromCatalog), dir, flag)
	case s.oneSite():
	case revision.Edited(ctx, deployed(dir, nil)...):
		s.hide("chart-shared", "%s has uncommitted edits, and is not part of %s, so both sides use it with them. Give the old one with %s", dir, s.opts.From, flag)
	default:
		s.limit(false, "chart-shared", "%s is not part of %s, so both sides use it as it is now. To plan a change of it, give the old one with %s", dir, s.opts.From, flag)
	}
	return dir
}

// oneSite reports whether the user has named the site as its own old side, to plan -f, --set or another chart.
// A link that only leads there is no such choice.
func (s *Sides) oneSite() bool {
	return s.checkout == nil && absolute(s.Old.Dir) == absolute(s.New.Dir)
}

func absolute(path string) string {
	path, _ = filepath.Abs(path) // without a working directory, nothing can be read either
	return path
}

func same(a, b string) bool { return revision.Real(a) == revision.Real(b) }

// exists is also true of what cannot be read, so that reading it gives the error.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !os.IsNotExist(err)
}
