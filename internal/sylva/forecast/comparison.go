package forecast

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/machines"
	"coppice.dev/coppice/internal/values"
)

// comparison is one cluster on both sides.
type comparison struct {
	*forecast
	// cluster is nil if the site does not describe it, and old if it is new.
	cluster  *deployment.Cluster
	old, new *deployment.Release
	// pivot is set when old is the bootstrap context.
	pivot            bool
	oldFeed, newFeed *deployment.Feed
	guess            *machines.Estimate
	// exact is set when the cluster chart makes the objects.
	exact bool
	experiments
	notes []string
}

func (c *comparison) secrets() deployment.Secrets {
	if c.old == nil {
		return c.new.Secrets()
	}
	return c.new.Secrets().With(c.old.Secrets())
}

func (c *comparison) pair() (pair plan.Pair, err error) {
	var before, after []plan.Content
	if c.pivot {
		before, after, err = c.handedOver()
	} else {
		before, after, err = c.contents()
	}
	if err != nil {
		return pair, err
	}
	if err := c.install(before, after); err != nil {
		return pair, err
	}
	if c.pivot {
		c.feedsDiffer(before, after)
	}
	pair.After = &plan.After{Name: c.new.Name(), Namespace: c.new.Namespace, Units: after, Values: c.new.Given, Variant: c.variant}
	if c.old == nil {
		return pair, nil
	}
	var from *values.Node
	if c.oldFeed != nil && c.newFeed != nil {
		if c.cluster != nil {
			from, pair.After.Values = c.inputs()
		}
		if pair.After.Doubts, err = c.doubts(); err != nil {
			return pair, err
		}
	}
	pair.Before = plan.Assume(c.old.Name(), c.old.Namespace, before, after, from)
	pair.Before.Pruned = nil
	if c.old.Installed {
		err = c.observe(pair.Before, after)
	}
	return pair, err
}

// install gives the unit cluster its Cluster API objects on each side.
func (c *comparison) install(before, after []plan.Content) (err error) {
	if c.newFeed, err = c.new.Feed(); err == nil && c.old != nil {
		c.oldFeed, err = c.old.Feed()
	}
	if err != nil || c.oldFeed == nil && c.newFeed == nil {
		return err
	}
	c.guess = machines.NewEstimate(cmp.Or(c.oldFeed, c.newFeed), cmp.Or(c.newFeed, c.oldFeed))
	if c.exact = c.ClusterChart != nil && c.guess.KnowsImages(); c.ClusterChart != nil && !c.exact {
		c.notes = append(c.notes, "the cluster chart cannot choose an OS image that is not locked, so this is an estimate. Run `coppice images lock` with --catalog")
	}
	c.estimate = c.estimate || !c.exact
	for _, side := range []struct {
		units []plan.Content
		feed  *deployment.Feed
	}{{before, c.oldFeed}, {after, c.newFeed}} {
		if u := plan.FindUnit(side.units, release.ClusterUnit); u != nil {
			if u.Installs, err = c.objects(side.feed, side.feed == c.oldFeed); err != nil {
				return err
			}
		}
	}
	if u := plan.FindUnit(before, release.ClusterUnit); u != nil && c.newFeed == nil && !plan.Prunes(u.Objects[0], nil) {
		u.Installs = []*unstructured.Unstructured{}
		c.notes = append(c.notes, "the unit cluster goes without being pruned: its machines stay, and nothing manages them any more")
	}
	return nil
}

func (c *comparison) objects(feed *deployment.Feed, old bool) ([]*unstructured.Unstructured, error) {
	switch {
	case !c.exact:
		return c.guess.Objects(machines.Tree(feed)), nil
	case old:
		return machines.Exact(c.oldChart(), feed)
	}
	return machines.Exact(c.ClusterChart, feed)
}

// doubts returns the changes that may replace machines and that the objects do not show.
func (c *comparison) doubts() (doubts []plan.Doubt, err error) {
	doubt := func(format string, args ...any) {
		doubts = append(doubts, plan.Doubt{Reason: fmt.Sprintf(format, args...)})
	}
	tree := machines.Tree(c.newFeed)
	for _, name := range slices.Sorted(maps.Keys(c.providers)) {
		d := plan.Doubt{Reason: fmt.Sprintf("the provider %s changes, and may then judge the same machines outdated", name)}
		if name != coreProvider {
			d.Pools = machines.PoolsOf(tree, name)
		}
		if c.providers[name] && (name == coreProvider || len(d.Pools) > 0) {
			doubts = append(doubts, d)
		}
	}
	if c.cluster == nil {
		inherits, err := c.inheritsChange()
		if inherits {
			doubt("what it inherits from the management cluster changes. Give its directory with --workload to see what that does")
		}
		return doubts, err
	}
	if c.oldFeed.Chart != c.newFeed.Chart && (!c.exact || c.OldClusterChart == nil) {
		doubt("sylva-capi-cluster goes from %s to %s. --from-cluster-chart and --cluster-chart would tell what that does", c.oldFeed.Chart, c.newFeed.Chart)
	}
	for _, what := range slices.Sorted(maps.Keys(c.newFeed.Delivery)) {
		if c.oldFeed.Delivery[what] != c.newFeed.Delivery[what] {
			doubt("the unit cluster gets another %s", what)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.newFeed.Jobs))) {
		was, err := c.old.Unit(name)
		if err != nil {
			return nil, err
		}
		job, err := c.new.Unit(name)
		if err != nil {
			return nil, err
		}
		if was != nil && job != nil && !c.pivot && behaviour(was) != behaviour(job) {
			doubt("the unit %s changes, and only running it would tell the values that it gives the machines", name)
		}
	}
	if c.exact {
		return doubts, nil
	}
	if !sameJSON(c.oldFeed.PostRenderers, c.newFeed.PostRenderers) {
		doubt("the post-renderers of the unit cluster change. --cluster-chart would tell what that does")
	}
	for _, d := range c.guess.Doubts() {
		doubts = append(doubts, plan.Doubt{Pools: d.Pools, Reason: d.Reason, Cause: c.causeOf(d.Change)})
	}
	return doubts, nil
}

func sameJSON(a, b []any) bool { return len(a)+len(b) == 0 || codec.ToJSON(a) == codec.ToJSON(b) }

// inheritsChange reports whether the management cluster hands its workload clusters anything new.
func (c *comparison) inheritsChange() (bool, error) {
	management := c.Site.Management()
	var sides []string
	for _, r := range []*deployment.Release{c.forecast.old[management.Namespace], management.Release} {
		images, err := r.Images()
		if err != nil {
			return false, err
		}
		// A list of the management cluster's units, and addresses of its services, never reach a node.
		inherited := r.Inheritance()
		for _, key := range []string{"_internal", "units", "monitoring", "logging"} {
			delete(inherited, key)
		}
		if !c.newFeed.ClonesImages {
			images = nil
		}
		sides = append(sides, codec.ToJSON([]any{inherited, images}))
	}
	return sides[0] != sides[1], nil
}
