package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// Options are a plan's inputs beside the clusters.
type Options struct {
	// Now decides whether a scheduled rollout is due.
	Now time.Time
	// Locked lists what may not lose a machine: CLUSTER, or CLUSTER/POOL.
	Locked []string
	// Diff asks for a diff of each object that changes.
	Diff bool
	// Address is the management cluster's. Without it, any host in an image's URL may be its image server.
	Address string
	// Absent holds, by namespace, the files that a cluster was read without.
	Absent map[string]Absent
	// OldDownloads returns the old side's. Only an offline plan has it.
	OldDownloads func() Downloads
	// Watchers returns the site's. It is nil if its units are not at hand.
	Watchers func() Watchers
}

// Fleet plans clusters one at a time, so that their objects need not all be in memory.
type Fleet struct {
	opts       Options
	management *After
	// upgrades are the management cluster's changes of providers, which reach every cluster.
	upgrades []upgrade
	offer    offer
	// oldHolds and newHolds say, for each side, what holds a unit of another namespace back.
	oldHolds, newHolds func(namespace, name string) []string
}

// NewFleet returns a planner for the clusters that this management cluster runs.
func NewFleet(management Pair, opts Options) *Fleet {
	f := &Fleet{opts: opts, management: management.After, upgrades: upgrades(management), offer: offerOf(management)}
	f.newHolds = holdsOf(management.After.Namespace, management.After.Units)
	if f.oldHolds = f.newHolds; management.Before != nil {
		f.oldHolds = holdsOf(management.Before.Namespace, management.Before.Units)
	}
	return f
}

// planner works out the plan of one cluster.
type planner struct {
	*Fleet
	before *Before
	after  *After
	out    Cluster
	// old and new are the pools on each side.
	old, new []*rollout.Pool
	// edits holds the changes since each apply in the history.
	edits map[int][]values.Change
	// variants holds what each tree of values that was tried gives.
	variants map[string]rendering
	// secrets are those of the new values and what they replace, once they are needed.
	secrets []string
}

// Cluster plans one cluster.
func (f *Fleet) Cluster(pair Pair) Cluster {
	p := &planner{Fleet: f, before: pair.Before, after: pair.After, edits: map[int][]values.Change{}, variants: map[string]rendering{}}
	p.out = Cluster{Pools: []Pool{}, Units: []Unit{}, Blockers: []Blocker{}}
	if p.before == nil {
		p.before = &Before{Name: p.after.Name, Namespace: p.after.Namespace}
	}
	p.old, p.out.Held = rollout.Pools(p.before.Objects), p.before.Held
	p.out.Certificates = p.certificates()
	if p.after == nil {
		p.out.Orphan = true
		p.note("the site no longer describes this cluster. Nothing of it is deleted: restore its directory, or remove it with `coppice delete`")
		return p.untouched(nil)
	}
	if pair.Untouched {
		return p.untouched(p.after.Providers)
	}
	p.new = rollout.Pools(clusterObjects(p.after.Units))
	p.out.Name, p.out.Namespace, p.out.Notes = p.after.Name, p.after.Namespace, slices.Clone(p.before.Notes)
	p.out.Source = p.before.Source
	p.units()
	p.judgeUsersSecrets()
	var names []string
	for _, pool := range slices.Concat(p.old, p.new) {
		names = append(names, pool.Name)
	}
	slices.SortFunc(names, rollout.Compare)
	for _, name := range slices.Compact(names) {
		p.out.Pools = append(p.out.Pools, p.pool(name))
	}
	p.limitUntakenDoubts()
	p.noteFileSecrets()
	p.removals()
	p.limitUnread()
	p.limitForeign()
	p.limitWatched()
	p.limitOwners()
	p.limitScripts()
	p.limitExpiringJobs()
	p.limitOtherProviders()
	p.limitSpelledMachines()
	p.limitBranches()
	p.doubtCloud()
	p.doubtResumed()
	p.judgeUnseen()
	p.blockers()
	p.out.AddLimits(p.before.Limits...)
	p.checkNodes()
	p.noteIdleEdits()
	return p.out
}

// noteIdleEdits tells of edits that change nothing but coppice's own record of the values.
func (p *planner) noteIdleEdits() {
	last := len(p.before.History) - 1
	if last >= 0 && p.after.Resolve != nil && !p.out.Changes() && len(values.Diff(p.before.History[last].Values, p.after.Values)) > 0 {
		p.note("its values are edited, and come to the same objects. apply only records them, in the Secret coppice-values")
	}
}

// untouched plans a cluster to which nothing is applied. A new provider still reaches it.
func (p *planner) untouched(providers []string) Cluster {
	p.out.Name, p.out.Namespace = p.before.Name, p.before.Namespace
	for _, old := range p.old {
		pool := Pool{Name: old.Name, Action: None, Size: old.Replicas, Causes: []Cause{}}
		p.expose(&pool, old.Replicas, providers)
		p.out.Pools = append(p.out.Pools, pool)
	}
	p.locks()
	p.checkNodes()
	return p.out
}

func (p *planner) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.out.Notes, text) {
		p.out.Notes = append(p.out.Notes, text)
	}
}

func (p *planner) block(code string, at values.Position, format string, args ...any) {
	b := Blocker{Code: code, Message: fmt.Sprintf(format, args...)}
	if !at.BuiltIn() {
		b.Source = at.String()
	}
	if !slices.Contains(p.out.Blockers, b) {
		p.out.Blockers = append(p.out.Blockers, b)
	}
}

// where returns the user's line for the first of some dotted paths that has one.
func (p *planner) where(paths ...string) values.Position {
	keys := make([][]string, len(paths))
	for i, path := range paths {
		keys[i] = strings.Split(path, ".")
	}
	return p.whereKeys(keys...)
}

// whereKeys is where, for paths with a key that may hold a dot.
func (p *planner) whereKeys(paths ...[]string) values.Position {
	for _, path := range paths {
		var found values.Position
		n := p.after.Values.At(path...)
		if n != nil && len(n.Fields) == 0 {
			found = n.Pos
		}
		n.Leaves(func(_ values.Path, leaf *values.Node) {
			if found.BuiltIn() {
				found = leaf.Pos
			}
		})
		if !found.BuiltIn() {
			return found
		}
	}
	return values.Position{}
}
