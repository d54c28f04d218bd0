package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/plan/claim"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

// liveSource is a management cluster.
type liveSource struct {
	api client.Client
	// origin is where the releases will come from. It is nil if that is not the site's to say.
	origin *release.Origin
}

func (s liveSource) pair(ctx context.Context, r *release.Release, after *plan.After, newKinds bool) (*plan.Before, error) {
	reading, err := live.Read(ctx, s.api, r, newKinds, after.Site)
	if err != nil {
		return nil, err
	}
	after.Units, after.Refusals = reading.Units, reading.Refusals
	unit := plan.FindUnit(reading.Before.Units, release.ClusterUnit)
	if s.origin == nil || unit == nil {
		return reading.Before, nil
	}
	was, err := live.Access(ctx, s.api, unit.Objects[0])
	if err != nil {
		return nil, err
	}
	will, err := r.Access(*s.origin)
	reading.Before.Source = plan.SourceChanges(was, will)
	return reading.Before, err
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

func (s liveSource) records(ctx context.Context) (map[string]live.Record, error) {
	return live.Records(ctx, s.api)
}

func (s liveSource) keepApart(ctx context.Context, site *render.Site, all []planned) error {
	owners, err := live.ReadOwners(ctx, s.api)
	if err != nil {
		return err
	}
	for i, c := range site.Clusters {
		all[i].applied.Blockers = slices.Insert(all[i].applied.Blockers, 0, foreignOwners(owners, c.Release)...)
	}
	objects, err := live.Infrastructure(ctx, s.api)
	if err != nil {
		return err
	}
	var held []claim.Claim
	for _, o := range objects {
		held = append(held, claim.OfLive(owners.ClusterIn(o.GetNamespace()), o)...)
	}
	blockClashes(site, all, held, true)
	return nil
}

// noSource is the old side of a site of which nothing is known to exist.
type noSource struct{ siteSource }

// keepApart leaves what two clusters share to the site's warnings, since both may have had it for long.
func (noSource) keepApart(context.Context, *render.Site, []planned) error { return nil }

// siteSource is another rendering of the site.
type siteSource struct {
	// clusters are by namespace.
	clusters map[string]*render.Cluster
	holdings plan.Holdings
	locked   []string
	id       string
	// was and will are where each side's releases come from.
	was, will release.Origin
}

func (s siteSource) records(context.Context) (map[string]live.Record, error) {
	records, locked := map[string]live.Record{}, byCluster(s.locked)
	unknown := maps.Clone(locked)
	for namespace, c := range s.clusters {
		delete(unknown, namespace)
		delete(unknown, c.Name)
	}
	for namespace, c := range s.clusters {
		name := c.Name
		if name == "" && len(unknown) > 0 {
			// Its rendering is deferred, and finding its name takes a part of that.
			name = c.Value("cluster", "name").AsText()
		}
		records[namespace] = live.Record{Cluster: name, Locked: locked.of(name, namespace), ID: s.id}
	}
	return records, nil
}

func (siteSource) keepApart(_ context.Context, site *render.Site, all []planned) error {
	var held []claim.Claim
	for _, p := range all {
		held = append(held, p.held...)
	}
	blockClashes(site, all, held, false)
	return nil
}

func (s siteSource) pair(ctx context.Context, r *release.Release, after *plan.After, _ bool) (*plan.Before, error) {
	if s.clusters[r.Namespace] == nil {
		return nil, nil
	}
	before, old, err := assume(s.clusters[r.Namespace])
	if err != nil {
		return nil, err
	}
	was, oldErr := old.Access(s.was)
	will, err := r.Access(s.will)
	if err := errors.Join(oldErr, err); err != nil {
		return nil, err
	}
	before.Source = plan.SourceChanges(was, will)
	before.Removal, err = s.removal(ctx, old, r, after.Site)
	return before, err
}

func (s siteSource) orphans(_ context.Context, described map[string]bool) ([]*plan.Before, error) {
	var orphans []*plan.Before
	for _, namespace := range slices.Sorted(maps.Keys(s.clusters)) {
		if !described[namespace] {
			before, _, err := assume(s.clusters[namespace])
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
