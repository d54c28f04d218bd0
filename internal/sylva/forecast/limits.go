package forecast

import (
	"fmt"
	"slices"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/values"
)

// limit records what the plan assumes or leaves out.
func (c *comparison) limit(code, format string, args ...any) {
	c.limits = append(c.limits, plan.Limit{Code: code, Message: fmt.Sprintf(format, args...)})
}

// limitIfChanged records what the plan does without. That hides nothing as long as the cluster stays as it is.
func (c *comparison) limitIfChanged(code, format string, args ...any) {
	c.ifChanged = append(c.ifChanged, plan.Limit{Code: code, Message: fmt.Sprintf(format, args...)})
}

// addLimits gives a cluster's plan all that was recorded.
func (c *comparison) addLimits(planned *plan.Cluster) {
	changes := planned.Changes()
	for _, l := range c.ifChanged {
		l.MayHideChange = changes
		planned.AddLimits(l)
	}
	planned.AddLimits(c.limits...)
}

// readsOutside are the codes of the limits for what a cluster takes from objects that may be another cluster's.
var readsOutside = []string{"lookup-unanswered", "values-unread"}

// doubtReaders makes those limits hide a change in every cluster, once any of them is edited.
func doubtReaders(clusters []plan.Cluster) {
	if !slices.ContainsFunc(clusters, plan.Cluster.Changes) {
		return
	}
	for _, c := range clusters {
		for i, l := range c.Limits {
			// Those of one that changes have been judged.
			c.Limits[i].MayHideChange = l.MayHideChange || !c.Changes() && slices.Contains(readsOutside, l.Code)
		}
	}
}

// unseen records that there may be a change which the plan does not show.
func (c *comparison) unseen(code, format string, args ...any) {
	c.limits = append(c.limits, plan.Limit{Code: code, Message: fmt.Sprintf(format, args...), MayHideChange: true})
}

// certainBlockers follow from the values alone.
var certainBlockers = []string{"locked", "cluster-name", "provider", "network-ranges", "version-skip", "version-downgrade", "replicas"}

// capacityBlockers follow from the values, and from how many machines a rollout adds.
var capacityBlockers = []string{"no-free-host", "no-free-address", "host-in-use"}

// isCertain reports whether a blocker holds whatever objects and defaults the cluster chart has.
func (c *comparison) isCertain(b plan.Blocker, pools []plan.Pool) bool {
	if c.exact || c.guess == nil || b.Unit != "" || slices.Contains(certainBlockers, b.Code) {
		return true
	}
	surgeGuessed := slices.ContainsFunc(pools, func(p plan.Pool) bool {
		return p.Replace > 0 && p.DownAtOnce == 0 && !c.guess.SetsSurge(p.Name)
	})
	return slices.Contains(capacityBlockers, b.Code) && c.guess.KnowsHosts() && (b.Code == "host-in-use" || !surgeGuessed)
}

// judgeBlockers keeps those that are certain, and adds the chart's own.
func (c *comparison) judgeBlockers(planned *plan.Cluster) {
	planned.Blockers = slices.DeleteFunc(planned.Blockers, func(b plan.Blocker) bool {
		certain := c.isCertain(b, planned.Pools)
		if !certain {
			c.unseen("unconfirmed-blocker", "by this estimate, %s. --cluster-chart would tell", c.secrets().Hide(b.Message))
		}
		return !certain
	})
	if c.cluster == nil || c.cluster.Refusal == nil {
		return
	}
	refusal := c.cluster.Refusal
	planned.Blockers = append(planned.Blockers, plan.Blocker{Code: "chart-refuses", Message: "Sylva's chart refuses the change: " + refusal.Message, Source: refusal.Pos.String()})
	c.unseen("chart-refuses", "nothing else of its change is planned, since the chart gives no objects for it")
}

// limitSides says what the plan takes for granted of the old side, and of the units that change.
func (c *comparison) limitSides(planned *plan.Cluster) {
	switch {
	case c.cluster != nil:
	case c.old.Installed:
		c.limit("undescribed", "the site does not describe this cluster, so only the management cluster's effect on it is planned")
	default:
		c.unseen("cluster-removed", "the site no longer describes this cluster. Sylva's scripts leave it as it is, but whatever prunes its HelmRelease deletes all its machines")
	}
	if management := c.Site.Management(); management.Refusal != nil && c.cluster != management {
		c.unseen("chart-refuses", "the chart refuses the management cluster's change, so its effect on this cluster is not planned")
	}
	if c.old != nil && !c.old.Installed && !c.pivot {
		c.limitLookups(planned.Changes())
	}
	if c.losesImage && !planned.Changes() {
		c.unseen("image-dropped", "it loses its OS image, so a machine that is being made, or that a health check replaces, does not come up")
	}
	if c.old != nil && !c.old.Installed && !c.pivot && storedDiffer(c.old.Delivery.Stored, c.new.Delivery.Stored) && (!planned.Changes() || c.losesAnEdit()) {
		c.unseen("values-rewritten", "the ConfigMaps or Secrets with its values change. This plan merges them to the same, and Flux may not")
	}
	if c.old == nil {
		c.unseen("foreign-content", "the cluster is new, and some of its units run on the management cluster. What their charts and jobs add or delete there is not listed")
	}
	if c.old == nil || c.pivot || !planned.Changes() {
		return
	}
	if c.old.Installed {
		c.limit("machines-assumed", "its machines are taken to match the installed values: an edit of a Cluster API object by hand is not seen")
	} else {
		c.limit("old-side-assumed", "the old side is taken to be installed and settled. Any edit may free a rollout that is stuck, and --kubeconfig would read the cluster")
	}
}

// limitEstimate names the edits that replace no machine of a pool by the compiler's rules. Sylva's chart has its own.
func (c *comparison) limitEstimate(pools []plan.Pool) {
	if c.exact || c.cluster == nil || c.oldFeed == nil || c.newFeed == nil {
		return
	}
	var kept []string
	for _, pool := range pools {
		if slices.Contains([]plan.Action{plan.None, plan.Update, plan.Scale}, pool.Action) || pool.Staying() > pool.Unknown {
			kept = append(kept, pool.Name)
		}
	}
	if keys := c.guess.Unproven(kept, c.pivot); len(keys) > 0 {
		c.unseen("cluster-chart-unread", "only by this estimate do these edits replace no more machines: %s. --cluster-chart would tell", c.secrets().Hide(plan.Names(keys)))
	}
}

// losesAnEdit reports whether a stored value changes, and comes to the same once the layers are merged and the placeholders filled in.
func (c *comparison) losesAnEdit() bool {
	return !slices.EqualFunc(c.old.Delivery.Stored, c.new.Delivery.Stored, func(was, will *values.Node) bool {
		return !slices.ContainsFunc(values.Diff(was, will), func(change values.Change) bool {
			return len(values.Diff(c.old.Given.At(change.Path...), c.new.Given.At(change.Path...))) == 0
		})
	})
}

// storedDiffer reports whether two environments store other values, in more than their comments and their order within a file.
func storedDiffer(was, will []*values.Node) bool {
	return was != nil && will != nil && !slices.EqualFunc(was, will, func(a, b *values.Node) bool { return codec.ToJSON(a.AsFile()) == codec.ToJSON(b.AsFile()) })
}
