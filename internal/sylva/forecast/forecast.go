// Package forecast plans a site that Sylva's own chart deploys.
package forecast

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/site"
	"coppice.dev/coppice/internal/sylva/deployment"
)

// Options says what to plan.
type Options struct {
	Site *deployment.Site
	// Clusters limits the plan to some clusters.
	Clusters site.Selection
	Diff     bool
	// ClusterChart is sylva-capi-cluster, and OldClusterChart the old side's if that is another. Without the first, the plan is an estimate.
	ClusterChart, OldClusterChart *helm.Chart
	// Absent is as in plan.Options.
	Absent map[string]plan.Absent
	// OldCatalogGiven is set when the user has said which checkout the old side runs.
	OldCatalogGiven bool
	// IsCheckedOut reports whether a revision is the one that the site's checkout of Sylva has. Offline needs it.
	IsCheckedOut func(revision string) bool
}

// forecast is a plan in the making.
type forecast struct {
	Options
	// old holds the releases on the old side, by namespace.
	old           map[string]*deployment.Release
	providers     providerChanges
	knownPolicies map[policiesKey]map[string]string
	estimate      bool
	// managementChanges are the management cluster's units that differ. It is planned first.
	managementChanges []unitChange
	// lost are the namespaces and the CRDs that the units planned so far lose on the management cluster.
	lost []plan.Ref
	// claimants are the clusters planned so far, in that order.
	claimants []claimant
	// nextApplies holds, by namespace, what another apply would give each cluster that the old side has.
	nextApplies map[string]*nextApply
	// chartVersions holds those of the cluster chart in the site, once they are needed.
	chartVersions map[string]bool
}

// Offline plans a site against another, taken as installed and settled.
func Offline(ctx context.Context, from *deployment.Site, opts Options) (*plan.Plan, error) {
	from, next, err := deployment.Upgrade(from, opts.Site)
	if err != nil {
		return nil, err
	}
	opts.Site = next
	old := map[string]*deployment.Release{}
	for _, c := range from.Clusters {
		old[c.Namespace] = c.Release
	}
	return (&forecast{Options: opts, old: old}).plan(ctx)
}

// Installed plans a site against the cluster that its facts come from. catalogAt returns
// the checkout of a revision that the cluster runs, or nil if there is none.
func Installed(ctx context.Context, catalogAt func(revision string) (*deployment.Catalog, error), opts Options) (*plan.Plan, error) {
	old, err := opts.Site.Installed(catalogAt)
	if err != nil {
		return nil, err
	}
	return (&forecast{Options: opts, old: old}).plan(ctx)
}

func (f *forecast) plan(ctx context.Context) (*plan.Plan, error) {
	management := f.Site.Management()
	if f.old[management.Namespace] == nil {
		return nil, fmt.Errorf("the old side has its management cluster in another namespace than %s", management.Namespace)
	}
	f.knownPolicies = map[policiesKey]map[string]string{}
	f.renderNextApplies()
	if err := f.findProviders(); err != nil {
		return nil, err
	}
	var clusters []plan.Cluster
	undescribed := maps.Clone(f.old)
	for _, c := range f.Site.Clusters {
		delete(undescribed, c.Namespace)
		planned, err := f.cluster(ctx, &comparison{forecast: f, cluster: c, old: f.old[c.Namespace], new: c.Release})
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, planned)
	}
	for _, namespace := range slices.Sorted(maps.Keys(undescribed)) {
		r := undescribed[namespace]
		planned, err := f.cluster(ctx, &comparison{forecast: f, old: r, new: r})
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, planned)
	}
	f.blockClashes(clusters)
	doubtReaders(clusters)
	return f.selected(clusters)
}

// selected returns the plan of the clusters that it is limited to. The first of all is the management cluster.
func (f *forecast) selected(all []plan.Cluster) (*plan.Plan, error) {
	names := func(c plan.Cluster) (string, string) { return c.Name, c.Namespace }
	if _, err := site.Select(all, f.Clusters, names); err != nil {
		return nil, err
	}
	// Flux takes a change of the management cluster to the others, with no apply of theirs.
	spreads := f.Clusters.Has(names(all[0])) && all[0].Changes()
	looksHarmless := !slices.ContainsFunc(all, func(c plan.Cluster) bool { return f.Clusters.Has(names(c)) && c.Disrupts() })
	var clusters, others []plan.Cluster
	var reached []string
	for _, c := range all {
		switch isReached := spreads && c.Disrupts(); {
		case f.Clusters.Has(names(c)), isReached && looksHarmless:
			clusters = append(clusters, c)
		case isReached:
			reached = append(reached, c.Name)
		default:
			others = append(others, c)
		}
	}
	p := f.total(clusters)
	if len(reached) > 0 {
		p.AddLimits(plan.Limit{Code: "not-selected", MayHideChange: true, Message: fmt.Sprintf(
			"--cluster leaves out %s, which would or may lose machines too. The management cluster's change reaches them with no apply of their own", plan.Names(reached))})
	}
	p.AddLimits(plan.LeftOut(others)...)
	return p, nil
}

func (f *forecast) total(clusters []plan.Cluster) *plan.Plan {
	p := plan.Of(clusters)
	p.Estimate = f.estimate
	return p
}

// cluster plans one cluster.
func (f *forecast) cluster(ctx context.Context, c *comparison) (plan.Cluster, error) {
	pair, err := c.pair(ctx)
	if err != nil {
		return plan.Cluster{}, fmt.Errorf("cannot plan %s: %s", c.new.Name(), c.secrets().Hide(err.Error()))
	}
	planned := plan.NewFleet(plan.Pair{After: pair.After}, plan.Options{Locked: f.Site.Settings.Locked, Diff: f.Diff, Absent: f.Absent}).Cluster(pair)
	c.finish(&planned)
	f.claimants = append(f.claimants, c.claimant())
	c.hideNameHashes(planned.Units)
	return planned, nil
}

func (f *forecast) oldChart() *helm.Chart { return cmp.Or(f.OldClusterChart, f.ClusterChart) }
