package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// rendering is a cluster's Cluster API objects for some values.
type rendering struct {
	objects []*unstructured.Unstructured
	pools   []*rollout.Pool
}

// effect compares one aspect of two renderings, and returns the fields in which it differs.
type effect func(a, b rendering) []string

// replacement is the effect of replacing a pool's machines.
func replacement(pool string) effect {
	return func(a, b rendering) []string {
		from, to := rollout.Find(a.pools, pool).Recipe(), rollout.Find(b.pools, pool).Recipe()
		if from.Same(to) {
			return nil
		}
		return from.Diff(to)
	}
}

// size is the effect of changing how many machines a pool has.
func size(pool string) effect {
	return func(a, b rendering) []string {
		from, to := rollout.Find(a.pools, pool), rollout.Find(b.pools, pool)
		replicas := func(p *rollout.Pool) int {
			if p == nil {
				return 0
			}
			return p.Replicas
		}
		if replicas(from) == replicas(to) {
			return nil
		}
		return []string{cmp.Or(from, to).Owner.GetKind() + ".spec.replicas"}
	}
}

// edit is the effect of changing one field of an object, or of removing the object.
func edit(ref Ref, path string) effect {
	of := func(r rendering) any {
		if o := find(r.objects, ref); o != nil {
			return rollout.Field(o, path)
		}
		return nil
	}
	return func(a, b rendering) []string {
		if rollout.Equal(of(a), of(b)) {
			return nil
		}
		return []string{ref.Kind + "." + path}
	}
}

// mostBlamed bounds the experiments for blockers: a report shows no more of them.
const mostBlamed = 12

// blame returns the line of an edit since the last apply that has a blocker's effect, if there is one.
func (p *planner) blame(effect effect) values.Position {
	last := len(p.before.History) - 1
	if last < 0 || len(p.out.Blockers) >= mostBlamed {
		return values.Position{}
	}
	e, all := p.experiment(last, effect)
	if len(e.compare(nil, all)) == 0 {
		return values.Position{}
	}
	return e.changes[e.minimal(all)[0]].Where()
}

// experiment finds out which edits have an effect, by rendering with some of
// them only. It knows nothing of how values reach objects.
type experiment struct {
	*planner
	// entry is the apply in the history that the edits start from.
	entry   int
	from    *values.Node
	changes []values.Change
	effect  effect
}

// experiment returns one on the edits since an apply, and all of them.
func (p *planner) experiment(entry int, effect effect) (e experiment, all []int) {
	from := p.before.History[entry].Values
	if _, known := p.edits[entry]; !known {
		p.edits[entry] = values.Diff(from, p.after.Values)
	}
	e = experiment{planner: p, entry: entry, from: from, changes: p.edits[entry], effect: effect}
	for i := range e.changes {
		all = append(all, i)
	}
	return e, all
}

// causes returns those of all the edits that have the effect.
func (e experiment) causes(all []int) []Cause {
	total := e.compare(nil, all)
	if len(total) == 0 {
		return nil
	}
	guilty := e.minimal(all)
	fields := map[int][]string{}
	// An edit is not needed if another has the same effect. Then both are to blame.
	var needed []int
	for _, i := range guilty {
		if fields[i] = e.compare(without(guilty, i), guilty); len(guilty) == len(all) || len(e.compare(without(all, i), all)) > 0 {
			needed = append(needed, i)
		}
	}
	if len(needed) < len(guilty) {
		for _, i := range without(all, guilty...) {
			if differing := e.compare(needed, slices.Sorted(slices.Values(append(slices.Clone(needed), i)))); len(differing) > 0 {
				fields[i] = differing
			}
		}
	}

	var leaves []blamed
	for _, i := range slices.Sorted(maps.Keys(fields)) {
		// Half of an edit may reach fields that the whole leaves as they were.
		reached := slices.DeleteFunc(slices.Clone(fields[i]), func(f string) bool { return !slices.Contains(total, f) })
		if len(reached) == 0 {
			reached = total
		}
		leaves = append(leaves, blamed{e.changes[i], reached})
	}
	var causes []Cause
	for _, edit := range e.asEdits(leaves) {
		causes = append(causes, e.causeOf(edit))
	}
	return causes
}

// asWritten returns a path as the user's file has it. An inherited image is under os_images in the management cluster's.
func asWritten(path values.Path) string {
	if len(path) > 1 && path[0] == "_inherited" && path[1] == "os_images" {
		path = path[1:]
	}
	return path.String()
}

// minimal returns edits that give the result of all, of which none can be left
// out. It drops harmless ones by halves, so a large edit takes few renderings.
func (e experiment) minimal(all []int) []int {
	kept := all
	var drop func(some []int)
	drop = func(some []int) {
		if rest := without(kept, some...); len(e.compare(rest, all)) == 0 {
			kept = rest
		} else if len(some) > 1 {
			drop(some[:len(some)/2])
			drop(some[len(some)/2:])
		}
	}
	// Dropping one edit can make another harmless.
	for before := 0; before != len(kept); {
		before = len(kept)
		drop(kept)
	}
	return kept
}

func (e experiment) compare(a, b []int) []string { return e.effect(e.try(a), e.try(b)) }

// try renders with some of the edits. All pools share the result.
func (e experiment) try(edits []int) rendering {
	key, tree := fmt.Sprint(e.entry, edits), e.after.Values
	if known, ok := e.variants[key]; ok {
		return known
	}
	switch {
	case !e.before.Live && len(edits) == 0:
		return rendering{e.before.Objects, e.old}
	case !e.before.Live && len(edits) == len(e.changes):
		return rendering{clusterObjects(e.after.Units), e.new}
	case len(edits) < len(e.changes):
		some := make([]values.Change, len(edits))
		for n, i := range edits {
			some[n] = e.changes[i]
		}
		tree = values.Patch(e.from, e.after.Values, some)
	}
	objects := e.after.Variant(tree)
	e.variants[key] = rendering{objects, rollout.Pools(objects)}
	return e.variants[key]
}

// without returns a sorted list less some of its items, which are sorted too.
func without(list []int, some ...int) []int {
	return slices.DeleteFunc(slices.Clone(list), func(i int) bool {
		_, found := slices.BinarySearch(some, i)
		return found
	})
}
