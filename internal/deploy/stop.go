package deploy

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// stopTime bounds the withdrawal of consent, which must also run after an interrupt.
const stopTime = 45 * time.Second

// StopOptions describes the end of a cluster's rollout.
type StopOptions struct {
	Cluster client.ObjectKey
	// Now stops a control plane too, wherever it is.
	Now      bool
	Progress *progress.Reporter
}

// Stop withdraws a cluster's consent, so that its rollout stops at the next safe point. It returns the
// machines of a control plane under way, which keep theirs unless Now is set. Only the holder of the Lease may call it.
func Stop(ctx context.Context, api client.Client, opts StopOptions) (underWay []string, err error) {
	ctx, cancel := watch.WithTimeout(context.WithoutCancel(ctx), stopTime)
	defer cancel()
	d := &delivery{
		api: api, release: &release.Release{Cluster: opts.Cluster.Name, Namespace: opts.Cluster.Namespace},
		progress: opts.Progress, request: time.Now().Format(time.RFC3339Nano),
	}
	err = watch.Until(ctx, opts.Progress, func(ctx context.Context) (string, error) {
		awaited, kept, err := d.controlPlaneUnderWay(ctx)
		if err != nil {
			return "", err
		}
		var keep []types.UID
		underWay = nil
		for _, m := range kept {
			underWay = append(underWay, m.GetName())
			if !opts.Now {
				keep = append(keep, m.GetUID())
			}
		}
		if opts.Now {
			awaited = ""
		}
		return awaited, guard.Withdraw(ctx, api, opts.Cluster.Namespace, keep)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot withdraw consent, so the machines that have it may still go: %w\nRun `coppice pause` to withdraw it", err)
	}
	return underWay, nil
}

// controlPlaneUnderWay returns the machines that must keep their consent. A control plane that
// has not begun is kept from beginning, and until that is sure, all of its machines keep theirs.
func (d *delivery) controlPlaneUnderWay(ctx context.Context) (awaited string, kept []client.Object, err error) {
	cluster, err := watch.ReadCluster(ctx, d.api, clusterKey(d.release))
	if err != nil || cluster == nil || len(guard.Consenting(cluster)) == 0 {
		return "", nil, err
	}
	units, err := d.liveUnits(ctx)
	if err != nil {
		return "", nil, err
	}
	if unit := units[release.ClusterUnit]; unit != nil && live.Unfinished(unit) {
		if awaited, err = d.stopUnit(ctx, unit, "which would start the control plane's rollout. The next apply resumes it"); awaited != "" || err != nil {
			return awaited, guard.Consenting(cluster), err
		}
	}
	// Flux may have applied the unit since the cluster was read.
	if cluster, err = watch.ReadCluster(ctx, d.api, clusterKey(d.release)); err != nil || cluster == nil {
		return "", nil, err
	}
	if !cluster.Pools()[0].Observed && cluster.Paused() == "" {
		return "the control plane to see its spec", guard.Consenting(cluster), nil
	}
	return "", guard.UnderWay(cluster), nil
}
