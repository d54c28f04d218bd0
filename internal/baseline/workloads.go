package baseline

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/revision"
	"coppice.dev/coppice/internal/site"
)

// candidate is a directory beside the environment that may be one of its workload clusters. One side may lack it.
type candidate struct {
	name     string
	old, new *site.Neighbour
}

func (c candidate) edited() bool {
	return c.old == nil || c.new == nil || !sameTree(c.old.Dir, c.new.Dir)
}

// Search says how to look for workload clusters.
type Search struct {
	// Loads returns an error if a side cannot be rendered.
	Loads func(side Side, old bool) error
	// Lenient is for the built-in catalog, which refuses some of what Sylva's chart takes. A cluster that it refuses is left out.
	Lenient bool
	// Saved is for a plan that apply will carry out, with no cluster that the command line does not name.
	Saved bool
}

// FindWorkloads gives both sides the workload clusters that Sylva's layout keeps beside an environment.
func (s *Sides) FindWorkloads(ctx context.Context, search Search) error {
	candidates, chosen, err := s.candidates(ctx)
	if err != nil {
		return err
	}
	var doubtful []candidate
	var examples []string
	for _, c := range candidates {
		switch n := c.new; {
		case n == nil && (c.old.Example || c.old.Shared) && !chosen:
		case n != nil && n.Example && !chosen && !belongsTo(*n, s.New.Dir) && !c.edited():
			examples = append(examples, c.name)
		case search.Saved:
			s.limit(c.edited(), "workload-left-out", "the workload cluster %s is left out, as apply would leave it. Name it with --workload", c.name)
		case search.Lenient || n != nil && (n.Example || n.Shared) && !chosen:
			doubtful = append(doubtful, c)
		default:
			s.Old, s.New = s.Old.with(c.old), s.New.with(c.new)
		}
	}
	s.limits = append(s.limits, examplesLeftOut(examples)...)
	s.addThoseThatLoad(ctx, doubtful, search)
	return nil
}

// belongsTo reports whether one of Sylva's examples is that of an environment, which has its name.
func belongsTo(example site.Neighbour, dir string) bool {
	return filepath.Base(example.Dir) == filepath.Base(revision.Real(dir))
}

func examplesLeftOut(names []string) []plan.Limit {
	if len(names) == 0 {
		return nil
	}
	return []plan.Limit{{Code: "examples-left-out", Message: fmt.Sprintf(
		"these have the names of Sylva's examples, and are left out: %s. If one is yours, list your clusters under workload_clusters in coppice.yaml", plan.Names(names))}}
}

func (side Side) with(n *site.Neighbour) Side {
	if n != nil {
		side.Workloads = append(slices.Clip(side.Workloads), n.Dir)
	}
	return side
}

// addThoseThatLoad leaves out what is a cluster on neither side. One that the edit breaks stays, so that the plan fails.
func (s *Sides) addThoseThatLoad(ctx context.Context, candidates []candidate, search Search) {
	now, then := s.traces(ctx)
	loads := func(n *site.Neighbour, old bool) bool {
		side := s.New
		side.Workloads, side.Trace = nil, now
		if old {
			side = s.Old
			side.Workloads, side.Trace = nil, then
		}
		return n != nil && search.Loads(side.with(n), old) == nil
	}
	for _, c := range candidates {
		switch {
		case loads(c.old, true):
			s.Old, s.New = s.Old.with(c.old), s.New.with(c.new)
		case loads(c.new, false):
			s.New = s.New.with(c.new)
		case c.new == nil:
		default:
			// An edit of a base shows in the clusters that are based on it.
			s.limit(c.edited() && !c.new.Shared, "workload-left-out", "%s does not render as a workload cluster of this environment, and is left out. --workload %s would say why", c.name, shown(c.new.Dir))
		}
	}
}

// candidates pairs the neighbours of both sides by name. chosen is set if coppice.yaml has said which count.
func (s *Sides) candidates(ctx context.Context) (candidates []candidate, chosen bool, err error) {
	now, chosen, err := neighbours(ctx, s.New.Dir, s.New)
	if err != nil {
		return nil, false, err
	}
	then, _, err := neighbours(ctx, s.New.Dir, s.Old)
	if err != nil {
		return nil, false, err
	}
	if s.checkout == nil && !slices.ContainsFunc(site.NeighbourDirs(s.Old.Dir), exists) {
		// The old side is a copy of the environment alone.
		then = slices.Clone(now)
	}
	for _, n := range now {
		c := candidate{name: filepath.Base(n.Dir), new: &n}
		// Directories of two regions may share a name, so one in the same place comes first.
		i := slices.IndexFunc(then, func(old site.Neighbour) bool { return old.Dir == s.then(n.Dir) })
		if i < 0 {
			i = slices.IndexFunc(then, func(old site.Neighbour) bool { return filepath.Base(old.Dir) == c.name })
		}
		if i >= 0 {
			old := then[i]
			c.old, then = &old, slices.Delete(then, i, i+1)
		}
		candidates = append(candidates, c)
	}
	for _, n := range then {
		candidates = append(candidates, candidate{name: filepath.Base(n.Dir), old: &n})
	}
	return candidates, chosen, nil
}

// neighbours returns what a side has beside its environment, and does not read already.
// chosen is set if the coppice.yaml in settingsDir has said which count.
func neighbours(ctx context.Context, settingsDir string, side Side) (found []site.Neighbour, chosen bool, err error) {
	found, err = site.Neighbours(side.Dir)
	if len(found) == 0 {
		return nil, false, err
	}
	patterns := site.ChosenNeighbours(ctx, settingsDir)
	return slices.DeleteFunc(found, func(n site.Neighbour) bool {
		name := filepath.Base(n.Dir)
		isRead := exists(filepath.Join(side.Dir, "workload-clusters", name)) ||
			slices.ContainsFunc(side.Workloads, func(dir string) bool { return filepath.Base(absolute(dir)) == name })
		return isRead || patterns != nil && (len(patterns) == 0 || !site.Selection(patterns).Has(name, name))
	}), patterns != nil, err
}

// shown returns a path as the user would type it.
func shown(path string) string {
	cwd, _ := os.Getwd() // without it, the path stays absolute
	if relative, err := filepath.Rel(revision.Real(cwd), path); err == nil {
		return relative
	}
	return path
}

// FoundWorkloads reports whether the new side has a workload cluster that the command line does not name.
func (s *Sides) FoundWorkloads() bool { return len(s.New.Workloads) > len(s.opts.New.Workloads) }

// Installed returns the workload clusters beside an environment, for a plan against its cluster. One that
// may be an example or a base only counts if that has its namespace.
func Installed(ctx context.Context, side Side, has func(namespace string) (bool, error)) (dirs []string, err error) {
	found, chosen, err := neighbours(ctx, side.Dir, side)
	for _, n := range found {
		counts := chosen || !n.Example && !n.Shared
		if !counts {
			if counts, err = has(filepath.Base(n.Dir)); err != nil {
				return nil, err
			}
		}
		if counts {
			dirs = append(dirs, n.Dir)
		}
	}
	return dirs, err
}
