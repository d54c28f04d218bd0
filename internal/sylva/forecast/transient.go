package forecast

import (
	"regexp"
	"slices"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/machines"
	"coppice.dev/coppice/internal/values"
)

// doubtOrder judges a workload cluster between two applies: Sylva's scripts apply it and the management
// cluster apart, in either order. from and to are the trees of inputs.
func (c *comparison) doubtOrder(from, to *values.Node) {
	inherited := values.Path{managementKey}
	own := func(tree *values.Node) *values.Node {
		return tree.With(inherited, nil).With(values.Path{chartKey}, nil)
	}
	if !c.new.IsWorkload() || sameValue(own(from), own(to)) || sameValue(from.At(inherited...), to.At(inherited...)) {
		return
	}
	start := c.feed(from.With(values.Path{chartKey}, nil))
	for _, step := range []struct {
		first string
		tree  *values.Node
	}{
		{"the management cluster", own(from).With(inherited, to.At(inherited...))},
		{"this cluster", own(to).With(inherited, from.At(inherited...))},
	} {
		if between := c.feed(step.tree); start != nil && between != nil && !codec.Equal(between.Values, c.newFeed.Values) {
			c.doubtPools(start, between, "both its values and those that it inherits are edited, and its machines differ in between if "+step.first+" is applied first")
		}
	}
}

// byChance matches a template with a function whose result differs at each rendering, or that may read the commit or the revision.
var byChance = regexp.MustCompile(`\{\{.*(\b(rand\w+|bcrypt|htpasswd|uuidv4|now|shuffle|keys|values|encryptAES|gen[A-Z]\w+|Chart|Revision|sylva_core_version|source_templates|include)\b|\.(Values|Release)[^.])`)

// doubtChance judges a value that differs at every apply. Both sides of a plan have the same clock, randomness, commit and revision.
func (c *comparison) doubtChance() error {
	if c.pivot {
		return nil
	}
	if deployment.HasCommit(codec.ToJSON(c.newFeed.Values)) {
		c.doubt("its values have %s, so every commit may replace the machines", deployment.CommitPlaceholder)
	}
	next, varies := deployment.Variation{OtherPin: true, NextApply: true}, byChance.MatchString(identity(c.new.Given))
	if c.new.IsWorkload() {
		next.Management = c.nextManagement
	}
	files := c.cluster.ChartFiles()
	if !varies && next.Management == nil && c.steadyFiles[files] {
		return nil
	}
	again, err := c.cluster.Render(next)
	if err != nil {
		return err
	}
	if !c.new.IsWorkload() && !codec.Equal(again.Inheritance(), c.new.Inheritance()) {
		c.nextManagement = again
	}
	other, err := again.Feed()
	if other != nil {
		input := func(f *deployment.Feed) string { return codec.ToJSON([]any{f.Values, f.PostRenderers, f.Delivery}) }
		steady := input(other) == input(c.newFeed)
		c.doubtPools(c.newFeed, other, "a template with a random part, the time, the commit or the release's revision reaches the machines, so every apply may replace them")
		if !steady {
			c.unseen("value-varies", "the unit cluster gets other values or patches at every apply")
		}
		c.steadyFiles[files] = c.steadyFiles[files] || steady
	}
	return err
}

// doubtPools records a doubt for each pool whose machines may differ between two feeds.
func (c *comparison) doubtPools(a, b *deployment.Feed, reason string) {
	guess := machines.NewEstimate(a, b)
	var pools []string
	for _, d := range guess.Doubts() {
		pools = append(pools, d.Pools...)
	}
	after := rollout.Pools(guess.Objects(machines.Tree(b)))
	for _, was := range rollout.Pools(guess.Objects(machines.Tree(a))) {
		if will := rollout.Find(after, was.Name); will == nil || will.Replicas < was.Replicas || !was.Recipe().Same(will.Recipe()) {
			pools = append(pools, was.Name)
		}
	}
	if len(pools) > 0 {
		c.doubts = append(c.doubts, plan.Doubt{Pools: slices.Compact(slices.Sorted(slices.Values(pools))), Reason: reason})
	}
}
