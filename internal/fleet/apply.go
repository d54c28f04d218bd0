package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
	"coppice.dev/coppice/internal/watch"
)

// ApplyOptions describes an apply.
type ApplyOptions struct {
	Options
	Target
	Gate Gate
	// MaxParallel is how many workload clusters change at once.
	MaxParallel int
}

// Apply plans, passes the gate, and delivers: the management cluster first,
// then the others. It returns the names of the machines that went.
func Apply(ctx context.Context, opts ApplyOptions) (gone []string, err error) {
	api, held, err := opts.hold(ctx, opts.Site)
	if err != nil {
		return nil, err
	}
	defer held.Release(ctx)
	ctx, stop := held.Guard(ctx)
	defer stop()

	opts.Basis, opts.OwnRegistry = opts.Gate.Saved != nil, opts.Real
	a := &applier{ApplyOptions: opts, api: api}
	replan := func() (*Result, error) { return a.plan(ctx) }
	if a.result, err = replan(); err != nil {
		return nil, err
	}
	if opts.Real && a.result.Summary.Blockers == 0 {
		if err := Preflight(ctx, opts.Site, &a.result.Plan, opts.Progress); err != nil {
			return nil, err
		}
	}
	if a.result, err = opts.Gate.pass(ctx, a.result, replan); err != nil {
		return nil, err
	}
	if err := guard.Ensure(ctx, api, opts.Progress); err != nil {
		return nil, fmt.Errorf("%w\nNo release was delivered. Run the same command to continue", err)
	}
	if err := a.makeSalts(ctx); err != nil {
		return nil, err
	}
	if err = a.holdUnfinished(ctx); err == nil {
		gone, err = a.checked(ctx, a.clusters)
	}
	if err != nil && opts.Gate.Saved != nil {
		err = fmt.Errorf("%w\nIf that finds the saved plan stale, save another: it will hold what is left to do", err)
	}
	return gone, err
}

type applier struct {
	ApplyOptions
	api    client.Client
	result *Result
}

func (a *applier) plan(ctx context.Context) (result *Result, err error) {
	if err := watch.RetryAWhile(ctx, a.Progress, func(ctx context.Context) (err error) {
		result, err = Live(ctx, a.api, a.Options)
		return err
	}); err != nil {
		return nil, fmt.Errorf("%w\nNo release was delivered", err)
	}
	return result, nil
}

// holdUnfinished keeps the plan true where an interrupted apply has left Flux
// with machines to change. It stops that, and plans again in case it came too late.
func (a *applier) holdUnfinished(ctx context.Context) error {
	unfinished := false
	for _, c := range a.Site.Clusters {
		if a.result.seen[c.Namespace].unfinished && !a.result.Cluster(c.Namespace).Paused {
			unfinished = true
			if err := deploy.Hold(ctx, a.api, a.delivery(c)); err != nil {
				return fmt.Errorf("%s: %w\nNo release was delivered. Run the same command to continue", c.Name, err)
			}
		}
	}
	if !unfinished {
		return nil
	}
	fresh, err := a.plan(ctx)
	if err != nil {
		return err
	}
	if err := a.result.stillHolds(fresh); err != nil {
		return fmt.Errorf("since the plan, Flux has gone on with an interrupted apply: %w\nNo release was delivered. Run the same command for a new plan", err)
	}
	a.result = fresh
	return nil
}

func (a *applier) delivery(c *render.Cluster) deploy.ApplyOptions {
	report := a.Progress
	if c != a.Site.Management() {
		report = report.About(c.Name)
	}
	return deploy.ApplyOptions{
		Config: a.Config, Registry: a.Registry, Release: c.Release, Approval: a.result.approval(c.Namespace),
		Timeout: a.Timeout, Progress: report, Events: a.Events,
	}
}

// clusters delivers every planned release, and returns the names of the machines that went.
func (a *applier) clusters(ctx context.Context) (gone []string, err error) {
	outcomes := make([]plan.Outcome, len(a.Site.Clusters))
	errs := make([]error, len(outcomes))
	var failed atomic.Bool
	var group errgroup.Group
	group.SetLimit(max(1, a.MaxParallel))
	var skipped []string
	for i, c := range a.Site.Clusters {
		if _, selected := a.result.seen[c.Namespace]; !selected {
			continue
		}
		// A failure starts no other cluster, and lets those under way finish.
		run := func() error {
			if failed.Load() {
				errs[i] = errSkipped
			} else if outcomes[i], errs[i] = a.cluster(ctx, c); errs[i] != nil {
				failed.Store(true)
			}
			return nil
		}
		if group.Go(run); i == 0 {
			_ = group.Wait() // run reports through errs
		}
	}
	_ = group.Wait()
	a.Progress.Done()
	for i, c := range a.Site.Clusters {
		gone = append(gone, outcomes[i].Gone...)
		if errors.Is(errs[i], errSkipped) {
			skipped, errs[i] = append(skipped, c.Name), nil
		} else if errs[i] != nil {
			errs[i] = fmt.Errorf("%s: %w", c.Name, errs[i])
		}
	}
	if len(skipped) > 0 {
		errs = append(errs, fmt.Errorf("%s not applied", watch.Plural("cluster", skipped)))
	}
	return gone, errors.Join(errs...)
}

var errSkipped = errors.New("skipped")

// cluster delivers one release, and compares what happened with the plan.
func (a *applier) cluster(ctx context.Context, c *render.Cluster) (plan.Outcome, error) {
	planned, before := a.result.Cluster(c.Namespace), a.result.seen[c.Namespace]
	delivery := a.delivery(c)
	report := delivery.Progress
	if err := watch.RetryAWhile(ctx, report, func(ctx context.Context) error { return a.result.keepRecord(ctx, a.api, c.Namespace) }); err != nil {
		return plan.Outcome{}, fmt.Errorf("%w\nRun the same command to continue", err)
	}
	if planned.Paused {
		report.Step("Leaving %s as it is: it is paused, and has no change", c.Name)
		return plan.Outcome{}, nil
	}
	remember := func(history []plan.Applied) error {
		err := watch.RetryAWhile(ctx, report, func(ctx context.Context) error { return live.Remember(ctx, a.api, c.Namespace, history) })
		if err != nil {
			return fmt.Errorf("%w\nRun the same command to continue", err)
		}
		return nil
	}
	if err := remember(extend(before, c.Values)); err != nil {
		return plan.Outcome{}, err
	}
	applyErr := deploy.Apply(ctx, a.api, delivery)

	// Even after a failure or an interrupt, a machine that went unannounced must be reported.
	checkCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	var after []rollout.Machine
	if err := watch.Retry(checkCtx, report, func(ctx context.Context) (err error) {
		after, err = live.Machines(ctx, a.api, client.ObjectKey{Namespace: c.Namespace, Name: c.Name})
		return err
	}); err != nil {
		return plan.Outcome{}, errors.Join(applyErr, fmt.Errorf("cannot compare the machines with the plan: %w", err))
	}
	outcome := planned.Outcome(before.machines, after)
	if applyErr != nil {
		outcome.Missing = nil
	}
	if err := errors.Join(applyErr, outcome.Err()); err != nil {
		return outcome, err
	}
	if slices.ContainsFunc(planned.Pools, func(p plan.Pool) bool { return p.Outdated > 0 }) {
		// Machines from earlier values remain, and a later plan will want to know which.
		return outcome, nil
	}
	return outcome, remember([]plan.Applied{{Values: c.Values}})
}

// extend adds values to a cluster's history, unless they are its latest already.
func extend(before seen, tree *values.Node) []plan.Applied {
	history, applied := slices.Clone(before.history), plan.Applied{Values: tree}
	if last := len(history) - 1; last >= 0 && len(values.Diff(history[last].Values, tree)) == 0 {
		history[last].Values = tree
		return history
	}
	for _, m := range before.machines {
		applied.Earlier = append(applied.Earlier, m.Name)
	}
	return append(history, applied)
}
