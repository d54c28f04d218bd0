package forecast

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/machines"
	"coppice.dev/coppice/internal/values"
)

// The planner finds causes by editing one tree. Beside the cluster's own values, that tree has these.
const (
	// managementKey holds the management cluster's values, for a workload cluster.
	managementKey = "_management"
	// chartKey holds the values of the cluster chart that differ though the user's do
	// not: because of the catalog, the context, or what was done to the cluster by hand.
	chartKey = "_chart"
)

type experiments struct {
	// residue is the changes under chartKey.
	residue []values.Change
	// feeds and managements hold what was rendered, by the values that gave it.
	feeds       map[string]*deployment.Feed
	managements map[string]*deployment.Release
}

// given returns the tree of the user's values on one side.
func (c *comparison) given(own, management *deployment.Release) *values.Node {
	tree := cmp.Or(own.Given, c.new.Given)
	if !c.cluster.IsWorkload() {
		return tree
	}
	inherited := cmp.Or(management.Given, c.Site.Management().Values)
	return tree.With(values.Path{managementKey}, inherited.With(values.Path{osimage.LockKey}, nil))
}

// inputs returns the trees that the planner's experiments go from and to.
func (c *comparison) inputs() (from, to *values.Node) {
	management := c.Site.Management()
	to = c.given(c.new, management.Release)
	c.feeds, c.managements = map[string]*deployment.Feed{identity(to): c.newFeed}, map[string]*deployment.Release{identity(management.Values): management.Release}
	from = to
	if !c.pivot {
		from = c.given(c.old, c.forecast.old[management.Namespace])
	}
	if c.old.Catalog == c.new.Catalog && !c.old.Installed && !c.pivot {
		c.feeds[identity(from)] = c.oldFeed
		return from, to
	}
	if c.feed(from) == nil {
		// The old values do not work with the new chart.
		from = to
	}
	secrets := c.secrets()
	c.residue = values.Diff(secrets.Mark(machines.Tree(c.oldFeed)), secrets.Mark(machines.Tree(c.feed(from))))
	for _, change := range c.residue {
		path := slices.Concat(values.Path{chartKey, "cluster"}, change.Path)
		from, to = from.With(path, change.Before), to.With(path, change.After)
	}
	return from, to
}

func identity(tree *values.Node) string { return codec.ToJSON(tree.AsFile()) }

// feed renders the cluster with other values, or returns nil if the chart refuses them.
func (c *comparison) feed(tree *values.Node) *deployment.Feed {
	key := identity(tree)
	if feed, ok := c.feeds[key]; ok {
		return feed
	}
	c.feeds[key] = nil
	variation := deployment.Variation{Values: tree.With(values.Path{managementKey}, nil)}
	if inherited := tree.At(managementKey); inherited != nil {
		if variation.Management = c.management(inherited.With(values.Path{osimage.LockKey}, tree.At(osimage.LockKey))); variation.Management == nil {
			return nil
		}
	}
	if r, err := c.cluster.Render(variation); err == nil {
		c.feeds[key], _ = r.Feed() // half of an edit may well be no valid site
	}
	return c.feeds[key]
}

func (c *comparison) management(tree *values.Node) *deployment.Release {
	key := identity(tree)
	if _, ok := c.managements[key]; !ok {
		c.managements[key], _ = c.Site.Management().Render(deployment.Variation{Values: tree}) // as in feed
	}
	return c.managements[key]
}

// variant returns the Cluster API objects for a tree between those of inputs.
func (c *comparison) variant(tree *values.Node) []*unstructured.Unstructured {
	rendered := c.feed(tree.With(values.Path{chartKey}, nil))
	if rendered == nil {
		return nil
	}
	feed, fed, old := *rendered, machines.Tree(rendered), machines.Tree(c.oldFeed)
	for _, change := range c.residue {
		isOld := sameValue(tree.At(slices.Concat(values.Path{chartKey, "cluster"}, change.Path)...), change.Before)
		if isOld && sameValue(fed.At(change.Path...), change.After) {
			fed = values.Patch(fed, old, []values.Change{{Path: change.Path, After: change.Before}})
		}
	}
	feed.Values = fed.AsFile()
	objects, _ := c.objects(&feed, false) // as in feed
	return objects
}

func sameValue(a, b *values.Node) bool { return codec.ToJSON(a.Plain()) == codec.ToJSON(b.Plain()) }

// causeOf describes a change of the cluster chart's values. finish finds its line.
func (c *comparison) causeOf(change *values.Change) *plan.Cause {
	if change == nil {
		return nil
	}
	masked := func(n *values.Node) any {
		return c.secrets().Mark((*values.Node)(nil).With(change.Path, n)).At(change.Path...).Masked()
	}
	path := slices.Concat(values.Path{chartKey, "cluster"}, change.Path)
	return &plan.Cause{Value: path.String(), Before: masked(change.Before), After: masked(change.After), Fields: []string{}}
}

// finish turns the planner's words into the user's.
func (c *comparison) finish(planned *plan.Cluster) {
	c.notes = slices.Concat(planned.Notes, c.notes)
	planned.Orphan = c.cluster == nil
	c.judgeBlockers(planned)
	c.limitSides(planned)
	c.limitEstimate(planned.Pools)
	c.limitInPlace(planned.Pools)
	for _, pool := range planned.Pools {
		for i := range pool.Causes {
			if c.locate(&pool.Causes[i]) {
				c.note("a change of the management cluster reaches this one when Flux next reconciles it, which may be a day after the apply")
				if c.newFeed.ClonesImages && slices.ContainsFunc(pool.Causes[i].Fields, func(field string) bool { return strings.Contains(field, ".image.") }) {
					c.note("its OS image is the management cluster's, which Kyverno copies into the ConfigMap %s", osimage.InheritedConfigMap)
				}
			}
		}
		if pool.Replace > 0 && !c.pivot && c.guess.ThawsAddOns() {
			c.note("the chart does not freeze the files with Calico's and MetalLB's settings yet. It does once the installation has finished")
		}
	}
	for i, b := range planned.Blockers {
		if b.Source == machines.TreeSource {
			planned.Blockers[i].Source = ""
		}
	}
	planned.Notes = c.notes
	c.addLimits(planned)
	for _, u := range planned.Units {
		for i := range u.Objects {
			if u.Objects[i].Diff != "" {
				u.Objects[i].Diff = c.secrets().Hide(u.Objects[i].Diff)
			}
		}
	}
	c.hideHashes(planned)
}

// locate gives a cause its name and line as the user knows them, and reports whether it is the management cluster's.
func (c *comparison) locate(cause *plan.Cause) (inherited bool) {
	path, from, to := values.ParsePath(cause.Value), c.old, c.new
	switch {
	case len(path) == 0:
	case path[0] == chartKey:
		cause.Value, cause.Source = path[1:].String(), c.where(path[1:]).String()
		return false
	case path[0] == managementKey:
		management := c.Site.Management()
		path, inherited, from, to = path[1:], true, c.forecast.old[management.Namespace], management.Release
	}
	if len(path) == 0 {
		return inherited
	}
	// Where the user set nothing, the chart's default counts, and of a template its result.
	final := func(r *deployment.Release) any {
		return r.Secrets().Mark(values.From(r.Values, values.Position{}, false).Pick(path[0])).At(path...).Masked()
	}
	cause.Value = path.String()
	if isOpen(cause.Before) {
		cause.Before = final(from)
	}
	if isOpen(cause.After) {
		cause.After = final(to)
	}
	return inherited
}

// isOpen reports whether only the chart can tell what a value of the user's comes to.
func isOpen(v any) bool { return v == nil || strings.Contains(codec.ToJSON(v), "{{") }

// where returns the line behind a value of the cluster chart. Several of those are copies of top-level values.
func (c *comparison) where(path values.Path) values.Position {
	for _, place := range []values.Path{{"helmrelease_spec", "values"}, {"helm_secret_values"}} {
		if n := c.cluster.Values.At(slices.Concat(values.Path{"units", release.ClusterUnit}, place, path[1:])...); n != nil {
			return n.Pos
		}
	}
	if own := c.cluster.Values; own.At(path...) == nil && own.At(path[1:]...) != nil && !c.pivot {
		return own.Where(path[1:]...)
	}
	return c.cluster.Where(c.pivot, path...)
}
