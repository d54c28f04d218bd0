package fleet

import (
	"context"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

// holdingsOf returns what all the releases of a site hold, whichever of them a plan is limited to.
func holdingsOf(site *render.Site) plan.Holdings {
	releases := make([]*release.Release, len(site.Clusters))
	for i, c := range site.Clusters {
		releases[i] = c.Release
	}
	return plan.HoldingsOf(releases)
}

// removal works out what goes from a cluster that is taken to have the old release.
func (s siteSource) removal(ctx context.Context, old, next *release.Release, site plan.Holdings) (plan.Removal, error) {
	return plan.Remove(ctx, plan.AssumedState(old, func(namespace string) (*release.Release, error) {
		if s.clusters[namespace] == nil {
			return nil, nil
		}
		c, err := s.clusters[namespace].Rendered()
		if err != nil {
			return nil, err
		}
		return c.Release, nil
	}), next, site)
}
