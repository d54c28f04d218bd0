package cli

import (
	"context"
	"errors"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/forecast"
)

func (o planOptions) sylvaPlan(ctx context.Context, streams Streams) (_ *plan.Plan, err error) {
	if o.out != "" {
		return nil, errors.New("--out saves a plan for apply, which does not take --catalog. To keep this one, use -o json")
	}
	offline := o.pivot || o.from != "" || o.fromCatalog != "" && o.target.kubeconfig == "" && !o.target.sandbox
	var facts deployment.Lookup
	if !offline {
		if facts, err = o.clusterFacts(ctx); err != nil {
			return nil, err
		}
	}
	opts := forecast.Options{Cluster: o.site.Cluster, Diff: o.diff, OldCatalogGiven: o.fromCatalog != ""}
	if opts.Site, err = o.site.loadSylva(ctx, streams, o.dir, facts); err != nil {
		return nil, err
	}
	if opts.ClusterChart, err = loadChart(o.site.sylva.clusterChart); err != nil {
		return nil, err
	}
	if opts.OldClusterChart, err = loadChart(o.fromClusterChart); err != nil {
		return nil, err
	}
	old := opts.Site.Catalog
	if o.fromCatalog != "" {
		if old, err = o.site.sylva.open(streams, o.fromCatalog); err != nil {
			return nil, err
		}
	}
	if o.pivot {
		return forecast.Pivot(opts)
	} else if !offline {
		return o.planInstalled(ctx, streams, old, opts)
	}
	var from *deployment.Site
	err = o.withOldSide(ctx, streams, func(dir string, oldOpts render.Options) (err error) {
		from, _, err = deployment.Load(ctx, dir, old, deployment.Options{Workloads: oldOpts.Workloads, Facts: opts.Site.Facts})
		return err
	})
	if err != nil {
		return nil, err
	}
	return forecast.Offline(from, opts)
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
