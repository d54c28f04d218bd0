package fleet

import (
	"context"
	"iter"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

// holdingsOf returns what all the releases of a site hold, whichever of them a plan is limited to.
func holdingsOf(site *render.Site) plan.Holdings {
	return plan.HoldingsOf(releasesOf(site))
}

// releasesOf renders them one at a time.
func releasesOf(site *render.Site) iter.Seq[*release.Release] {
	return func(yield func(*release.Release) bool) {
		for _, c := range site.Clusters {
			// The plan of that cluster reports an error.
			if rendered, err := c.Rendered(); err == nil && !yield(rendered.Release) {
				return
			}
		}
	}
}

// removal works out what goes from a cluster that is taken to have the old release.
func (s siteSource) removal(ctx context.Context, old, next *release.Release, site plan.Holdings) (plan.Removal, error) {
	return plan.Remove(ctx, plan.AssumedState(old, s.holdings, func(namespace string) (*release.Release, error) {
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
