package fleet

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/lease"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/site"
	"coppice.dev/coppice/internal/watch"
)

// Paused is what a pause has left.
type Paused struct {
	// Guarded is false if the guard is not on, so that rollouts go on without consent.
	Guarded bool
	// ControlPlanes are those that were under way.
	ControlPlanes []ControlPlane
	// Going names the machines that were being deleted already.
	Going []string
}

// ControlPlane is a control plane in the middle of a rollout.
type ControlPlane struct {
	Cluster string
	// Stopped is set if the guard holds it there.
	Stopped bool
	// Left names the machines that it has yet to remove. It is empty for one whose rollout the guard cannot stop.
	Left []string
}

// Pause stops the command that holds the Lease, takes the Lease, and withdraws
// consent from the selected clusters. With now, a control plane under way loses its consent too.
func Pause(ctx context.Context, target Target, selection site.Selection, now bool) (*Paused, error) {
	api, err := kube.Connect(target.Config)
	if err != nil {
		return nil, err
	}
	defer target.Progress.Done()
	if clusters, err := live.Clusters(ctx, api); err != nil {
		return nil, fmt.Errorf("cannot use the management cluster: %w", err)
	} else if len(clusters) == 0 {
		return nil, errors.New("coppice has delivered no cluster here, so there is nothing to pause. Check the kubeconfig")
	} else if _, err := site.Select(clusters, selection, func(key client.ObjectKey) (string, string) { return key.Name, key.Namespace }); err != nil {
		return nil, err
	}
	held, err := lease.Acquire(ctx, api, lease.Options{
		Key: client.ObjectKey{Namespace: site.ManagementNamespace, Name: lease.Name}, Interrupt: true, Now: now, Progress: target.Progress,
	})
	if err != nil {
		return nil, err
	}
	defer held.Release(ctx)
	ctx, stop := held.Guard(ctx)
	defer stop()

	var clusters []client.ObjectKey
	var status guard.Status
	if err := watch.RetryAWhile(ctx, target.Progress, func(ctx context.Context) (err error) {
		if clusters, err = live.Clusters(ctx, api); err == nil {
			status, err = guard.Read(ctx, api)
		}
		return err
	}); err != nil {
		return nil, err
	}
	paused := &Paused{Guarded: status.State.Refuses()}
	var errs []error
	for _, key := range clusters {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if !selection.Has(key.Name, key.Namespace) {
			continue
		}
		left, err := deploy.Stop(ctx, api, deploy.StopOptions{Cluster: key, Now: now, Progress: target.Progress})
		var cluster *watch.Cluster
		if err == nil {
			cluster, err = watch.ReadCluster(ctx, api, key)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", key.Name, err))
		} else if cluster != nil {
			paused.add(cluster, left)
		}
	}
	return paused, errors.Join(errs...)
}

// add notes what is still going on in a cluster. left are the control plane's machines that had consent.
func (p *Paused) add(cluster *watch.Cluster, left []string) {
	for _, m := range cluster.Machines {
		if m.DeletionTimestamp != nil {
			p.Going = append(p.Going, m.Name)
		}
	}
	plane := ControlPlane{Cluster: cluster.Object.Name, Left: left}
	if holds := guard.Holds(cluster, cluster.Pools()[:1]); len(holds) > 0 {
		plane.Stopped, plane.Left = true, holds[0].Machines
	}
	if len(plane.Left) > 0 || guard.Unstoppable(cluster) {
		p.ControlPlanes = append(p.ControlPlanes, plane)
	}
}
