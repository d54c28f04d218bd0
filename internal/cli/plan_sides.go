package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"coppice.dev/coppice/internal/baseline"
	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/revision"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/forecast"
)

// openSides finds the old side of a plan that needs no cluster.
func (o planOptions) openSides(ctx context.Context) (*baseline.Sides, error) {
	errs := []error{refusePartOfSite(o.dir)}
	if o.from != "" && !strings.HasPrefix(o.from, "git:") {
		errs = append(errs, o.oldSideError(refusePartOfSite(o.from)))
	}
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	chart := o.site.sylva
	sides, err := baseline.Open(ctx, baseline.Options{
		New:  baseline.Side{Dir: o.dir, Workloads: o.site.Workloads, Catalog: chart.catalog, ClusterChart: chart.clusterChart, Facts: chart.facts},
		From: o.from, Files: o.site.Files, Set: len(o.site.Sets) > 0, FromCatalog: o.fromCatalog, FromClusterChart: o.fromClusterChart,
	})
	return sides, o.oldSideError(err)
}

func (o planOptions) oldSideError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read the old side, %s:\n%w", cmp.Or(o.from, o.fromCatalog), err)
}

// planOffline compares two sides with the built-in catalog.
func (o planOptions) planOffline(ctx context.Context, streams Streams) (*fleet.Result, error) {
	sides, err := o.openSides(ctx)
	if err != nil {
		return nil, err
	}
	defer sides.Close()
	if err := sides.FindWorkloads(ctx, baseline.Search{Lenient: true, Saved: o.out != "", Loads: func(side baseline.Side, _ bool) error {
		_, _, err := render.Load(ctx, side.Dir, render.Options{Workloads: side.Workloads, Trace: side.Trace, Past: true})
		return err
	}}); err != nil {
		return nil, err
	}
	o.site.Workloads, o.site.Trace = sides.New.Workloads, sides.New.Trace
	site, err := o.site.load(ctx, streams, o.dir)
	if err != nil {
		return nil, explainSides(err, sides)
	}
	if o.out != "" && sides.New.Trace.StoodIn {
		return nil, errors.New("this plan cannot be saved for apply, since made-up values stand in for secrets that are not here. Get the site's secrets files, or leave out --out")
	}
	old, _, err := render.Load(ctx, sides.Old.Dir, render.Options{Workloads: sides.Old.Workloads, Trace: sides.Old.Trace, Deferred: true, Past: true})
	if err != nil {
		return nil, o.oldSideError(err)
	}
	result, err := fleet.Offline(ctx, old, fleet.Options{Site: site, Clusters: o.site.Clusters, Diff: o.diff, Basis: o.out != "", Absent: sides.Absent()})
	if err != nil {
		return nil, err
	}
	result.AddLimits(sides.Limits(ctx)...)
	return result, nil
}

// planSylvaOffline compares two sides with Sylva's chart.
func (o planOptions) planSylvaOffline(ctx context.Context, streams Streams) (*plan.Plan, error) {
	sides, err := o.openSides(ctx)
	if err != nil {
		return nil, err
	}
	defer sides.Close()
	now, err := openChartSide(streams, o.site.sylva, nil)
	if err != nil {
		return nil, err
	}
	then, err := openChartSide(streams, sylvaFlags{catalog: sides.Old.Catalog, facts: sides.Old.Facts, verbose: o.site.sylva.verbose && o.fromCatalog != ""}, now.catalog)
	if err != nil {
		return nil, o.oldSideError(err)
	}
	if err := sides.FindWorkloads(ctx, baseline.Search{Loads: func(side baseline.Side, old bool) (err error) {
		chart := now
		if old {
			chart = then
		}
		_, err = chart.load(ctx, side)
		return err
	}}); err != nil {
		return nil, err
	}
	o.site.Workloads, o.site.Trace = sides.New.Workloads, sides.New.Trace
	site, err := o.site.loadWithChart(ctx, streams, o.dir, now)
	if err != nil {
		return nil, explainSides(err, sides)
	}
	old, err := then.load(ctx, sides.Old)
	if err != nil {
		return nil, o.oldSideError(err)
	}
	opts, err := o.forecastOptions(site, sides.Old.ClusterChart)
	if err != nil {
		return nil, err
	}
	opts.Absent = sides.Absent()
	opts.IsCheckedOut = func(rev string) bool { return revision.IsHead(ctx, o.site.sylva.catalog, rev) }
	p, err := forecast.Offline(ctx, old, opts)
	if err != nil {
		return nil, err
	}
	p.AddLimits(sides.Limits(ctx, site.OwnPaths()...)...)
	return p, nil
}

// explainSides adds to the mistakes of a site what the command line does not show of how it was read.
func explainSides(err error, sides *baseline.Sides) error {
	if files := sides.AbsentFiles(); len(files) > 0 {
		err = fmt.Errorf("%w\nGit ignores these files, and they are not here: %s. If one holds a missing value, write it there with a made-up secret", err, plan.Names(files))
	}
	if sides.FoundWorkloads() {
		err = fmt.Errorf("%w\nThe plan includes the workload clusters beside this environment. If some are another's, list its own under workload_clusters in its coppice.yaml", err)
	}
	return err
}

// chartSide is what one side renders a site with.
type chartSide struct {
	catalog *deployment.Catalog
	facts   deployment.Lookup
}

// openChartSide reads a catalog and its facts. It takes the catalog known, if that is the same one.
func openChartSide(streams Streams, flags sylvaFlags, known *deployment.Catalog) (side chartSide, err error) {
	if side.facts, err = flags.lookup(); err != nil {
		return side, err
	}
	if side.catalog = known; known == nil || known.Dir != flags.catalog {
		side.catalog, err = flags.open(streams, flags.catalog)
	}
	return side, err
}

func (c chartSide) load(ctx context.Context, side baseline.Side) (*deployment.Site, error) {
	site, _, err := deployment.Load(ctx, side.Dir, c.catalog, deployment.Options{Workloads: side.Workloads, Trace: side.Trace, Facts: c.facts})
	return site, err
}
