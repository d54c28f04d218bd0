package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/kube"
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
	return func(ctx context.Context, holder *rest.Config, r *release.Release) error {
		api, err := kube.Connect(holder)
		if err != nil {
			return err
		}
		c := site.Management()
		replan := func() (*Result, error) {
			pair := plan.Pair{After: afterOf(c)}
			if err := watch.Retry(ctx, nil, func(ctx context.Context) (err error) {
				pair.Before, err = liveSource{api}.pair(ctx, r, pair.After, false)
				return err
			}); err != nil {
				return nil, err
			}
			planned := plan.NewFleet(pair, Options{Site: site}.planner(time.Now())).Cluster(pair)
			return &Result{Saved: plan.Saved{Plan: *plan.Of([]plan.Cluster{planned})}}, nil
		}
		result, err := replan()
		if err != nil {
			return err
		}
		if result.Disrupts() || result.Summary.Blockers > 0 || len(result.Grave()) > 0 {
			if _, err := gate.pass(ctx, result, replan); err != nil {
				return err
			}
		}
		return watch.Retry(ctx, nil, func(ctx context.Context) error {
			return live.Remember(ctx, api, c.Namespace, []plan.Applied{{Values: c.Values}})
		})
	}
}
