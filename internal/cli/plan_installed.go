package cli

import (
	"context"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/revision"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/forecast"
)

// planInstalled plans against a cluster of Sylva's. Without --from-catalog, the revision that it runs is taken from --catalog's clone.
func (o planOptions) planInstalled(ctx context.Context, streams Streams, given *deployment.Catalog, opts forecast.Options) (*plan.Plan, error) {
	if opts.OldCatalogGiven {
		return forecast.Installed(ctx, func(string) (*deployment.Catalog, error) { return given, nil }, opts)
	}
	var checkouts []*revision.Checkout
	defer func() {
		for _, checkout := range checkouts {
			checkout.Close()
		}
	}()
	root, catalogs := opts.Site.Catalog.Root(), map[string]*deployment.Catalog{"": nil}
	return forecast.Installed(ctx, func(rev string) (_ *deployment.Catalog, err error) {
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
}
