// Package forecast plans a site that Sylva's own chart deploys.
package forecast

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
)

// Options says what to plan.
type Options struct {
	Site *deployment.Site
	// Cluster limits the plan to one cluster, by its name or its directory's.
	Cluster string
	Diff    bool
	// ClusterChart is sylva-capi-cluster, and OldClusterChart the old side's if that is another. Without the first, the plan is an estimate.
	ClusterChart, OldClusterChart *helm.Chart
}

// forecast is a plan in the making.
type forecast struct {
	Options
	// old holds the releases on the old side, by namespace.
	old map[string]*deployment.Release
	// providers holds the units of the management cluster that change and may be a provider of Cluster API.
	providers map[string]bool
	estimate  bool
}

// Offline plans a site against another, taken as applied and settled.
func Offline(from *deployment.Site, opts Options) (*plan.Plan, error) {
	old := map[string]*deployment.Release{}
	for _, c := range from.Clusters {
		old[c.Namespace] = c.Release
	}
	return (&forecast{Options: opts, old: old}).plan()
}

// Installed plans a site against the cluster that its facts come from. That cluster is taken to run catalog.
func Installed(catalog *deployment.Catalog, opts Options) (*plan.Plan, error) {
	old, err := opts.Site.Installed(catalog)
	if err != nil {
		return nil, err
	}
	return (&forecast{Options: opts, old: old}).plan()
}

func (f *forecast) plan() (*plan.Plan, error) {
	management := f.Site.Management()
	if f.old[management.Namespace] == nil {
		return nil, fmt.Errorf("the old side has its management cluster in another namespace than %s", management.Namespace)
	}
	if err := f.findProviders(); err != nil {
		return nil, err
	}
	var clusters []plan.Cluster
	undescribed := maps.Clone(f.old)
	for _, c := range f.Site.Clusters {
		if delete(undescribed, c.Namespace); !f.includes(c.Name, c.Namespace) {
			continue
		}
		planned, err := f.cluster(&comparison{forecast: f, cluster: c, old: f.old[c.Namespace], new: c.Release})
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, planned)
	}
	for _, namespace := range slices.Sorted(maps.Keys(undescribed)) {
		if r := undescribed[namespace]; f.includes(r.Name(), namespace) {
			planned, err := f.cluster(&comparison{forecast: f, old: r, new: r})
			if err != nil {
				return nil, err
			}
			clusters = append(clusters, planned)
		}
	}
	if len(clusters) == 0 {
		_, err := f.Site.Find(f.Cluster)
		return nil, err
	}
	return f.total(clusters), nil
}

func (f *forecast) includes(name, namespace string) bool {
	return f.Cluster == "" || f.Cluster == name || f.Cluster == namespace
}

func (f *forecast) total(clusters []plan.Cluster) *plan.Plan {
	p := plan.Of(clusters)
	p.Estimate = f.estimate
	return p
}

// coreProvider is the unit of Cluster API itself. Every other provider's unit has the provider's name.
const coreProvider = "capi"

func (f *forecast) findProviders() error {
	f.providers = map[string]bool{}
	management := f.Site.Management()
	units, err := f.old[management.Namespace].Units()
	for _, was := range units {
		if !strings.HasPrefix(was.Name, "cap") && !strings.HasPrefix(was.Name, "cab") {
			continue
		}
		will, err := management.Release.Unit(was.Name)
		if err != nil {
			return err
		}
		// One that is pruned takes its CRDs along, and so its machines.
		if will == nil && plan.Prunes(was.Kustomization, nil) || will != nil && behaviour(was) != behaviour(will) {
			f.providers[was.Name] = true
		}
	}
	return err
}

// behaviour identifies the code that a unit runs, and how. Its proxy does not count.
func behaviour(u *deployment.Unit) string {
	effect := u.Effect()
	if u.Folder.Remote {
		effect.Variables = maps.Clone(u.Variables)
	}
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		delete(effect.Variables, name)
	}
	return release.Hash(effect)
}

// cluster plans one cluster.
func (f *forecast) cluster(c *comparison) (plan.Cluster, error) {
	pair, err := c.pair()
	if err != nil {
		return plan.Cluster{}, fmt.Errorf("cannot plan %s: %s", c.new.Name(), c.secrets().Hide(err.Error()))
	}
	planned := plan.NewFleet(plan.Pair{After: pair.After}, plan.Options{Locked: f.Site.Settings.Locked, Diff: f.Diff}).Cluster(pair)
	c.finish(&planned)
	return planned, nil
}

func (f *forecast) oldChart() *helm.Chart { return cmp.Or(f.OldClusterChart, f.ClusterChart) }
