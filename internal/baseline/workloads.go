package baseline

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/revision"
	"coppice.dev/coppice/internal/site"
)

const workloadsDir = "workload-clusters"

// candidate is a directory beside the environment that may be one of its workload clusters. One side may lack it.
type candidate struct {
	name     string
	old, new *site.Neighbour
	edit     edit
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
	candidates, err := s.candidates()
	if err != nil || len(candidates) == 0 {
		return err
	}
	patterns, oldPatterns := site.ChosenNeighbours(ctx, s.New.Dir), site.ChosenNeighbours(ctx, s.Old.Dir)
	chosen, given := patterns != nil, *s
	chartEdited := s.New.Catalog != "" && !sameTree(chartOf(s.Old.Catalog), chartOf(s.New.Catalog))
	var doubtful, examples, bases, others []candidate
	for _, c := range candidates {
		n := cmp.Or(c.new, c.old)
		s.neighbours = append(s.neighbours, n.Dir, cmp.Or(c.old, c.new).Dir)
		if c.edit = s.editOf(ctx, c); chartEdited && !n.Base {
			c.edit = max(c.edit, inSylvasBase)
		}
		switch {
		case c.new == nil && given.Old.hasNamed(c.name):
		case c.new != nil && given.New.hasNamed(c.name):
			s.limit(c.edit != unedited, "workload-left-out", "%s is left out, since another directory of that name is planned", shown(n.Dir))
			if !given.Old.hasNamed(c.name) {
				s.Old = s.Old.with(c.old)
			}
		case n.Base && !slices.Contains(patterns, c.name):
			bases = append(bases, c)
		case chosen && !matches(patterns, c.name) && matches(oldPatterns, c.name):
			// It leaves this environment.
			s.Old = s.Old.with(c.old)
		case chosen && !matches(patterns, c.name) && oldPatterns == nil && c.old != nil && !n.Example:
			s.hide("workload-left-out", "%s is not in the new list workload_clusters, and the old side took it for this environment's. If it runs here, add it", c.name)
		case chosen && !matches(patterns, c.name):
			others = append(others, c)
		case n.Example && !chosen && !belongsTo(*n, s.New.Dir) && c.edit != inOwnFiles:
			examples = append(examples, c)
		case search.Saved:
			s.limit(c.edit != unedited, "workload-left-out", "the workload cluster %s is left out, as apply would leave it. Name it with --workload", c.name)
		case search.Lenient || (n.Example || n.Shared || n.Aside) && !chosen:
			doubtful = append(doubtful, c)
		default:
			s.Old, s.New = s.Old.with(c.old), s.New.with(c.new)
		}
	}
	s.leaveOut(examples, "examples-left-out", "these have the names of Sylva's examples, and are left out: %s. If one is yours, list your clusters under workload_clusters in coppice.yaml")
	s.leaveOut(bases, "workload-left-out", "these are taken for bases of other clusters, and are not planned themselves: %s. If one is a cluster too, list it by name under workload_clusters in coppice.yaml")
	s.addThoseThatLoad(ctx, doubtful, search)
	for _, c := range candidates {
		if oldPatterns != nil && !matches(oldPatterns, c.name) && c.old != nil && c.new != nil && !given.New.hasNamed(c.name) && s.New.hasNamed(c.name) {
			s.hide("cluster-new", "%s joins this environment's workload_clusters, and is compared as if it ran here already. "+
				"If it does not, it is installed, on servers that another cluster may still have", c.name)
		}
	}
	return s.leaveOutUnclaimed(ctx, others)
}

// leaveOut names directories that are not planned. The plan is incomplete if one of them is edited.
func (s *Sides) leaveOut(candidates []candidate, code, format string) {
	names := map[bool][]string{}
	for _, c := range candidates {
		names[c.edit != unedited] = append(names[c.edit != unedited], c.name)
	}
	for _, edited := range []bool{true, false} {
		if len(names[edited]) > 0 {
			s.limit(edited, code, format, plan.Names(names[edited]))
		}
	}
}

// leaveOutUnclaimed names the directories that this environment does not list, unless another does.
func (s *Sides) leaveOutUnclaimed(ctx context.Context, candidates []candidate) error {
	if len(candidates) == 0 {
		return nil
	}
	claimed, err := site.ClaimedNeighbours(ctx, s.New.Dir)
	s.leaveOut(slices.DeleteFunc(candidates, func(c candidate) bool {
		return matches(claimed, c.name) || cmp.Or(c.new, c.old).Example && c.edit != inOwnFiles
	}), "workload-left-out", "no environment lists these under workload_clusters in its coppice.yaml, so they are left out: %s")
	return err
}

func matches(patterns []string, name string) bool {
	return len(patterns) > 0 && site.Selection(patterns).Has(name, name)
}

// hasNamed reports whether a side reads a workload cluster whose directory has this name.
func (side Side) hasNamed(name string) bool {
	return exists(filepath.Join(side.Dir, workloadsDir, name)) ||
		slices.ContainsFunc(side.Workloads, func(dir string) bool { return filepath.Base(absolute(dir)) == name })
}

// belongsTo reports whether one of Sylva's examples is that of an environment, which has its name.
func belongsTo(example site.Neighbour, dir string) bool {
	return filepath.Base(example.Dir) == filepath.Base(revision.Real(dir))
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
		case loads(c.old, true), loads(c.new, false):
			// An old side that does not render fails the plan too: its cluster may exist all the same.
			s.Old, s.New = s.Old.with(c.old), s.New.with(c.new)
		case c.new == nil:
		default:
			s.limit(c.edit != unedited, "workload-left-out", "%s does not render as a workload cluster of this environment, and is left out. --workload %s would say why", c.name, shown(c.new.Dir))
		}
	}
}

// candidates pairs the neighbours of both sides by name.
func (s *Sides) candidates() (candidates []candidate, err error) {
	now, err := neighbours(s.New)
	if err != nil {
		return nil, err
	}
	then, err := neighbours(s.Old)
	if err != nil {
		return nil, err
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
	return candidates, nil
}

// neighbours returns what a side has beside its environment, and does not read already.
func neighbours(side Side) ([]site.Neighbour, error) {
	found, err := site.Neighbours(side.Dir)
	return slices.DeleteFunc(found, func(n site.Neighbour) bool {
		name := filepath.Base(n.Dir)
		return slices.ContainsFunc(append([]string{filepath.Join(side.Dir, workloadsDir, name)}, side.Workloads...), func(dir string) bool {
			return filepath.Base(absolute(dir)) == name && same(dir, n.Dir)
		})
	}), err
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
	found, err := neighbours(side)
	if len(found) == 0 {
		return nil, err
	}
	patterns := site.ChosenNeighbours(ctx, side.Dir)
	for _, n := range found {
		name := filepath.Base(n.Dir)
		if side.hasNamed(name) || patterns != nil && !matches(patterns, name) {
			continue
		}
		counts := !n.Base && (patterns != nil || !n.Example && !n.Shared && !n.Aside)
		if !counts {
			if counts, err = has(name); err != nil {
				return nil, err
			}
		}
		if counts {
			dirs = append(dirs, n.Dir)
		}
	}
	return dirs, err
}
