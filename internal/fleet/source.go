package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

// liveSource is a management cluster.
type liveSource struct{ api client.Client }

func (s liveSource) pair(ctx context.Context, r *release.Release, after *plan.After, newKinds bool) (*plan.Before, error) {
	reading, err := live.Read(ctx, s.api, r, newKinds, after.Site)
	if err != nil {
		return nil, err
	}
	after.Units, after.Refusals = reading.Units, reading.Refusals
	return reading.Before, nil
}

func (s liveSource) orphans(ctx context.Context, described map[string]bool) ([]*plan.Before, error) {
	clusters, err := live.Clusters(ctx, s.api)
	if err != nil {
		return nil, err
	}
	var orphans []*plan.Before
	for _, key := range clusters {
		if !described[key.Namespace] {
			before, err := live.ReadOrphan(ctx, s.api, key)
			if err != nil {
				return nil, err
			}
			orphans = append(orphans, before)
		}
	}
	return orphans, nil
}

// siteSource is another rendering of the site: its clusters by namespace.
type siteSource map[string]*render.Cluster

func (s siteSource) pair(ctx context.Context, r *release.Release, after *plan.After, _ bool) (*plan.Before, error) {
	if s[r.Namespace] == nil {
		return nil, nil
	}
	before, old, err := assume(s[r.Namespace])
	if err != nil {
		return nil, err
	}
	before.Removal, err = s.removal(ctx, old, r, after.Site)
	return before, err
}

func (s siteSource) orphans(_ context.Context, described map[string]bool) ([]*plan.Before, error) {
	var orphans []*plan.Before
	for _, namespace := range slices.Sorted(maps.Keys(s)) {
		if !described[namespace] {
			before, _, err := assume(s[namespace])
			if err != nil {
				return nil, err
			}
			orphans = append(orphans, before)
		}
	}
	return orphans, nil
}

func assume(c *render.Cluster) (*plan.Before, *release.Release, error) {
	c, err := c.Rendered()
	if err != nil {
		return nil, nil, fmt.Errorf("the old side has mistakes:\n%w", err)
	}
	units, err := plan.ContentOf(c.Release)
	if err != nil {
		return nil, nil, err
	}
	return plan.Assume(c.Name, c.Namespace, units, c.Values), c.Release, nil
}
