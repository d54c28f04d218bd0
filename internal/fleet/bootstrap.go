package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/watch"
)

// CheckBootstrap refuses a site that has a blocker, or whose pivot would
// replace a machine or redeploy Flux. show gets the plan that says so.
func CheckBootstrap(ctx context.Context, site *render.Site, show func(*Result) error) error {
	opts := Options{Site: site, Clusters: []string{site.Management().Namespace}}
	fresh, err := Fresh(ctx, opts)
	if err != nil {
		return err
	}
	if fresh.Summary.Blockers > 0 {
		fresh.Limits = nil // they speak of a --cluster that the user has not given
		return errors.Join(show(fresh), errors.New("the plan is blocked, so nothing was created"))
	}
	pivot, err := Pivot(opts)
	if err != nil {
		return err
	}
	if pivot.Disrupts() || slices.ContainsFunc(pivot.Clusters[0].Units, func(u plan.Unit) bool { return u.Name == release.FluxUnit }) {
		return errors.Join(show(&Result{Saved: plan.Saved{Plan: *pivot}}),
			errors.New("the pivot would replace machines or redeploy Flux, so nothing was created. See `coppice plan --pivot --diff`, and set on flux-system what you set on management-cluster-flux"))
	}
	return nil
}

// BootstrapGate holds a bootstrap to a plan once machines exist: the values
// may have been edited since an earlier run made them.
func BootstrapGate(site *render.Site, gate Gate) deploy.Gate {
	return func(ctx context.Context, api client.Client, r *release.Release) (deploy.Approval, error) {
		replan := func() (result *Result, err error) {
			err = watch.Retry(ctx, nil, func(ctx context.Context) (err error) {
				result, err = planRerun(ctx, api, site, r)
				return err
			})
			return result, err
		}
		result, err := replan()
		if err != nil {
			return deploy.Approval{}, err
		}
		if result.NeedsConsent() || result.Summary.Blockers > 0 {
			if result, err = gate.pass(ctx, result, replan); err != nil {
				return deploy.Approval{}, err
			}
		}
		if _, holdsCluster := result.seen[r.Namespace]; !holdsCluster {
			return result.approval(r.Namespace), nil
		}
		return result.approval(r.Namespace), watch.Retry(ctx, nil, func(ctx context.Context) error {
			if err := result.keepRecord(ctx, api, r.Namespace); err != nil {
				return err
			}
			return live.Remember(ctx, api, r.Namespace, extend(result.seen[r.Namespace], site.Management().Values))
		})
	}
}

// planRerun plans a release against what an earlier run made. On a bootstrap cluster that has no Cluster yet, the plan is empty.
func planRerun(ctx context.Context, api client.Client, site *render.Site, r *release.Release) (*Result, error) {
	records, err := live.Records(ctx, api)
	if err != nil {
		return nil, err
	}
	locks := locksOf(site, records)
	record := nextRecord(site, site.Management(), records, locks)
	after := afterOf(site.Management())
	after.Idle = r.Idle()
	switch cluster, err := watch.ReadCluster(ctx, api, client.ObjectKey{Namespace: r.Namespace, Name: r.Cluster}); {
	case err != nil:
		return nil, err
	case cluster == nil && r.Context == release.Management:
		return planBeforeMove(ctx, api, r, after, locks)
	case cluster == nil:
		return &Result{seen: map[string]seen{r.Namespace: {record: record}}}, nil
	}
	before, err := liveSource{api: api}.pair(ctx, r, after, false)
	if err != nil {
		return nil, err
	}
	pair := plan.Pair{Before: before, After: after}
	planned := plan.NewFleet(pair, plan.Options{Now: time.Now(), Locked: locks.all()}).Cluster(pair)
	found := seenOf(before)
	found.record = record
	return &Result{
		Saved: plan.Saved{Plan: *plan.Of([]plan.Cluster{planned})},
		seen:  map[string]seen{r.Namespace: found},
	}, nil
}

// planBeforeMove plans what the units that a new management cluster gets before the move would prune there.
func planBeforeMove(ctx context.Context, api client.Client, r *release.Release, after *plan.After, locks locks) (*Result, error) {
	removal, err := live.Removal(ctx, api, r)
	if err != nil {
		return nil, err
	}
	var units []string
	for _, u := range r.Units {
		units = append(units, u.Name)
	}
	return &Result{Saved: plan.Saved{Plan: *plan.Of([]plan.Cluster{plan.Pruning(after, units, removal, locks.all())})}}, nil
}
