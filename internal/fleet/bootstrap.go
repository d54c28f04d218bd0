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
	opts := Options{Site: site, Cluster: site.Management().Namespace}
	fresh, err := Fresh(ctx, opts)
	if err != nil {
		return err
	}
	if fresh.Summary.Blockers > 0 {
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
		return result.approval(r.Namespace), watch.Retry(ctx, nil, func(ctx context.Context) error {
			if err := result.keepRecord(ctx, api, r.Namespace); err != nil {
				return err
			}
			return live.Remember(ctx, api, r.Namespace, extend(result.seen[r.Namespace], site.Management().Values))
		})
	}
}

// planRerun plans a release against what an earlier run made. The plan is empty if that was no Cluster yet.
func planRerun(ctx context.Context, api client.Client, site *render.Site, r *release.Release) (*Result, error) {
	records, err := live.Records(ctx, api)
	if err != nil {
		return nil, err
	}
	locks := locksOf(site, records)
	record := nextRecord(site, site.Management(), records, locks)
	if cluster, err := watch.ReadCluster(ctx, api, client.ObjectKey{Namespace: r.Namespace, Name: r.Cluster}); err != nil || cluster == nil {
		return &Result{seen: map[string]seen{r.Namespace: {record: record}}}, err
	}
	after := afterOf(site.Management())
	after.Idle = r.Idle()
	before, err := liveSource{api}.pair(ctx, r, after, false)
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
