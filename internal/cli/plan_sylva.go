package cli

import (
	"context"
	"errors"
	"slices"

	"coppice.dev/coppice/internal/baseline"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/forecast"
)

func (o planOptions) sylvaPlan(ctx context.Context, streams Streams) (_ *plan.Plan, err error) {
	if o.out != "" {
		return nil, errors.New("--out saves a plan for apply, which does not take --catalog. To keep this one, use -o json")
	}
	if o.from != "" || o.fromCatalog != "" && o.target.kubeconfig == "" && !o.target.sandbox {
		return o.planSylvaOffline(ctx, streams)
	}
	var facts deployment.Lookup
	if !o.pivot {
		if facts, err = o.clusterFacts(ctx); err != nil {
			return nil, err
		}
		found, err := baseline.Installed(ctx, baseline.Side{Dir: o.dir, Workloads: o.site.Workloads}, func(namespace string) (bool, error) {
			values, err := facts("v1", "Secret", namespace, "sylva-units-values")
			return len(values) > 0, err
		})
		if err != nil {
			return nil, err
		}
		o.site.Workloads = slices.Concat(o.site.Workloads, found)
	}
	site, err := o.site.loadSylva(ctx, streams, o.dir, facts)
	if err != nil {
		return nil, err
	}
	opts, err := o.forecastOptions(site, o.fromClusterChart)
	if err != nil {
		return nil, err
	}
	if o.pivot {
		return forecast.Pivot(ctx, opts)
	}
	old := site.Catalog
	if o.fromCatalog != "" {
		if old, err = o.site.sylva.open(streams, o.fromCatalog); err != nil {
			return nil, err
		}
	}
	p, err := o.planInstalled(ctx, streams, old, opts)
	if err != nil {
		return nil, err
	}
	p.AddLimits(baseline.Uncommitted(ctx, o.site.sylva.catalog, o.fromCatalog, site.OwnPaths())...)
	return p, nil
}

func (o planOptions) forecastOptions(site *deployment.Site, oldClusterChart string) (opts forecast.Options, err error) {
	opts = forecast.Options{Site: site, Clusters: o.site.Clusters, Diff: o.diff, OldCatalogGiven: o.fromCatalog != ""}
	if opts.ClusterChart, err = loadChart(o.site.sylva.clusterChart); err != nil {
		return opts, err
	}
	opts.OldClusterChart, err = loadChart(oldClusterChart)
	return opts, err
}

func (o planOptions) clusterFacts(ctx context.Context) (deployment.Lookup, error) {
	if o.site.sylva.facts != "" {
		return nil, errors.New("against a cluster, the facts come from that cluster. Give --facts with --from, --from-catalog or --pivot")
	}
	config, err := o.clusterConfig(ctx)
	if err != nil {
		return nil, err
	}
	api, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	return live.Facts(ctx, api), nil
}
