// Package deploy writes releases to clusters: it bootstraps a management
// cluster, and applies later releases to it. Flux and Cluster API do the work;
// deploy hands it to them in a safe order, and waits.
package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/pivot"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/follow"
)

// ApplyOptions describes an apply.
type ApplyOptions struct {
	// Config reaches the management cluster. Only Events needs it.
	Config   *rest.Config
	Registry *registry.Registry
	Release  *release.Release
	// Approval says all that may go. A pool or a Secret that the release lacks is otherwise left as it is.
	Approval Approval
	// Timeout bounds the whole apply. Zero means no limit.
	Timeout  time.Duration
	Progress *progress.Reporter
	// Events gets the state of units and machines meanwhile. It may be nil.
	Events follow.Sink
}

// Apply delivers a release, waits until its units are ready and its pools have
// finished rolling, then removes what only earlier releases needed. It is safe to repeat.
func Apply(ctx context.Context, api client.Client, opts ApplyOptions) error {
	ctx, cancel := watch.WithTimeout(ctx, opts.Timeout)
	defer cancel()
	d, err := newDelivery(api, opts.Registry, opts.Release, opts.Progress)
	if err != nil {
		return err
	}
	d.approval = opts.Approval
	for _, pool := range opts.Approval.DeletedPools() {
		if d.holdsPool(pool) {
			return fmt.Errorf("cannot delete the pool %s: the release holds it", pool)
		}
	}
	opts.Progress.Step("Applying %s to %s", d.flux.Artifact.Name(), opts.Release.Cluster)
	return d.consented(ctx, func() error {
		if err := d.runShown(ctx, opts.Config, opts.Events); err != nil {
			return fmt.Errorf("%w\n%s Run the same command to continue", err, d.state())
		}
		if err := d.prune(ctx); err != nil {
			return fmt.Errorf("%w\nThe release is applied and ready, but some of what it replaces is left. Run the same command to continue", err)
		}
		return nil
	})
}

// CheckManagement returns an error for a cluster that cannot be reached, or
// is not the finished management cluster that a release describes.
func CheckManagement(ctx context.Context, api client.Client, r *release.Release) error {
	record, err := pivot.ReadRecord(ctx, api)
	if err != nil {
		return fmt.Errorf("cannot use the management cluster: %w", err)
	}
	if record != nil && record.Phase != pivot.Finished {
		return errors.New("the pivot to this cluster is unfinished. Run `coppice bootstrap` to finish it")
	}
	cluster, err := watch.ReadCluster(ctx, api, clusterKey(r))
	if err != nil {
		return err
	}
	owned, err := ownsItself(ctx, api, cluster)
	if err == nil && !owned {
		return fmt.Errorf("this cluster is not the management cluster %s, or does not own its Cluster object yet. Check the kubeconfig, or run `coppice bootstrap`", clusterKey(r))
	}
	return err
}

// ownsItself reports whether a cluster holds the Cluster object that its own
// nodes belong to. The bootstrap cluster holds the object, but not the nodes.
func ownsItself(ctx context.Context, api client.Client, cluster *watch.Cluster) (bool, error) {
	if cluster == nil {
		return false, nil
	}
	var nodes corev1.NodeList
	if err := api.List(ctx, &nodes); err != nil {
		return false, fmt.Errorf("cannot list the nodes: %w", err)
	}
	return slices.ContainsFunc(cluster.Machines, func(m clusterv1.Machine) bool {
		return m.Spec.ProviderID != "" && slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return n.Spec.ProviderID == m.Spec.ProviderID })
	}), nil
}
