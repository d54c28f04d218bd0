package cli

import (
	"context"
	"maps"
	"slices"

	"coppice.dev/coppice/internal/baseline"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/revision"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/forecast"
)

// planInstalled plans against a cluster of Sylva's. Without --from-catalog, the revision that it runs is taken from --catalog's clone.
func (o planOptions) planInstalled(ctx context.Context, streams Streams, given *deployment.Catalog, opts forecast.Options) (*plan.Plan, error) {
	var checkouts []*revision.Checkout
	defer func() {
		for _, checkout := range checkouts {
			checkout.Close()
		}
	}()
	root, catalogs := opts.Site.Catalog.Root(), map[string]*deployment.Catalog{"": nil}
	p, err := forecast.Installed(ctx, func(rev string) (_ *deployment.Catalog, err error) {
		if opts.OldCatalogGiven {
			catalogs[rev] = given
		}
		if known, ok := catalogs[rev]; ok {
			return known, nil
		}
		catalogs[rev] = nil
		checkout, err := revision.OpenOwn(ctx, rev, root)
		if err != nil {
			// The plan says that the clone lacks it, and takes every machine for unknown.
			return nil, ctx.Err()
		}
		checkouts = append(checkouts, checkout)
		catalogs[rev], err = o.site.sylva.open(streams, checkout.Path(root))
		return catalogs[rev], err
	}, opts)
	if err != nil {
		return nil, err
	}
	for _, rev := range slices.Sorted(maps.Keys(catalogs)) {
		if old := catalogs[rev]; old != nil {
			p.AddLimits(baseline.Since(ctx, old.Dir, baseline.Side{Dir: o.dir, Workloads: o.site.Workloads, Catalog: opts.Site.Catalog.Dir}, opts.Site.OwnPaths())...)
		}
	}
	return p, nil
}
