package deploy

import (
	"context"
	"fmt"
	"slices"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/follow"
)

// DeleteOptions describes the deletion of a workload cluster.
type DeleteOptions struct {
	// Config reaches the management cluster. Only Events needs it.
	Config *rest.Config
	// Approval names the cluster, and what its units must leave behind.
	Approval Approval
	// AbandonUnits leaves the add-ons installed, for a cluster that no longer answers.
	AbandonUnits bool
	// Timeout bounds the whole deletion. Zero means no limit.
	Timeout  time.Duration
	Progress *progress.Reporter
	// Events gets the state of units and machines meanwhile. It may be nil.
	Events follow.Sink
}

// Delete removes a workload cluster: its units, dependents first, then its
// machines, then its namespace. The unit cluster goes last, with the namespace,
// so that an interrupted deletion can still be found and finished.
func Delete(ctx context.Context, api client.Client, opts DeleteOptions) error {
	ctx, cancel := watch.WithTimeout(ctx, opts.Timeout)
	defer cancel()
	scene := follow.Scene{Config: opts.Config, Scope: opts.Approval.Namespace, Namespace: opts.Approval.Namespace}
	return follow.Alongside(ctx, opts.Events, scene, func() error { return deleteInOrder(ctx, api, opts) })
}

func deleteInOrder(ctx context.Context, api client.Client, opts DeleteOptions) error {
	empty := &release.Release{Cluster: opts.Approval.Name, Namespace: opts.Approval.Namespace, Context: release.Workload}
	d := &delivery{api: api, release: empty, flux: &release.Delivery{}, progress: opts.Progress, giver: guard.NewGiver(api), approval: opts.Approval}
	for _, s := range []struct {
		title  string
		checks []watch.Check
	}{
		{"Removing the units", []watch.Check{d.suspend(opts.AbandonUnits), once(d.keepObjects), d.uninstall, once(d.finishHandover), d.suspend(true)}},
		{"Deleting the machines", []watch.Check{once(d.wipeHosts), d.removeCluster, d.removeRest}},
		{"Deleting the namespace", []watch.Check{d.removeNamespace}},
	} {
		opts.Progress.Step("%s of %s", s.title, opts.Approval.Name)
		for _, check := range s.checks {
			if err := watch.Until(ctx, opts.Progress, check); err != nil {
				return fmt.Errorf("%w\nThe cluster is partly deleted. Run the same command to continue", err)
			}
		}
	}
	return nil
}

// once makes a check of an operation that awaits nothing.
func once(operation func(context.Context) error) watch.Check {
	return func(ctx context.Context) (string, error) { return "", operation(ctx) }
}

// installers lists Kustomizations and HelmReleases: units, and what is inside them.
func (d *delivery) installers(ctx context.Context, in client.ListOption) ([]*unstructured.Unstructured, error) {
	kustomizations, err := kube.List(ctx, d.api, kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind), in)
	if err != nil {
		return nil, err
	}
	charts, err := kube.List(ctx, d.api, helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind), in)
	return append(kustomizations, charts...), err
}

// suspend keeps Flux from making the cluster again. What is suspended is deleted
// with no attempt to uninstall it, which without a cluster would never end.
func (d *delivery) suspend(all bool) watch.Check {
	return func(ctx context.Context) (string, error) {
		installers, err := d.installers(ctx, client.InNamespace(d.release.Namespace))
		for _, o := range installers {
			if err == nil && !kube.Suspended(o) && (all || o.GetLabels()[release.UnitLabel] == release.ClusterUnit) {
				err = client.IgnoreNotFound(kube.Patch(ctx, d.api, o, kube.Fields{"spec": kube.Fields{"suspend": true}}))
			}
		}
		return "", err
	}
}

// uninstall removes the units. Flux lets a unit go before what is inside it has gone, so that is awaited too.
func (d *delivery) uninstall(ctx context.Context) (string, error) {
	installers, err := d.installers(ctx, client.InNamespace(d.release.Namespace))
	if err != nil {
		return "", err
	}
	for _, o := range installers {
		if o.GetDeletionTimestamp() != nil {
			return kube.Describe(o) + " to be uninstalled (if the cluster no longer answers, give --abandon-units)", nil
		}
	}
	return d.removeUnits(ctx)
}

func (d *delivery) removeCluster(ctx context.Context) (string, error) {
	cluster, err := watch.ReadCluster(ctx, d.api, clusterKey(d.release))
	if err != nil || cluster == nil {
		return "", err
	}
	// The Cluster is marked last and deleted after that, so a deletion that has begun needs no command to go on.
	if err := d.giver.Deletion(ctx, cluster.Parts()...); err != nil {
		return "", err
	}
	if cluster.Object.DeletionTimestamp == nil {
		err = client.IgnoreNotFound(d.api.Delete(ctx, &cluster.Object))
	}
	return fmt.Sprintf("Cluster %s to go (machines left: %d)", d.release.Cluster, len(cluster.Machines)), err
}

// removeRest deletes what the Cluster did not own, such as hosts and cloud
// ports. They need their credentials for that, which go with the namespace.
func (d *delivery) removeRest(ctx context.Context) (string, error) {
	units, err := d.liveUnits(ctx)
	if err != nil || units[release.ClusterUnit] == nil {
		return "", err
	}
	inventory, err := release.Inventory(units[release.ClusterUnit])
	if err != nil {
		return "", err
	}
	var going []string
	for _, entry := range inventory {
		o, err := kube.Find(ctx, d.api, entry.GroupVersionKind(), client.ObjectKeyFromObject(entry))
		if err == nil && o != nil {
			if going = append(going, kube.Describe(o)); o.GetDeletionTimestamp() == nil {
				err = d.removeWithConsent(ctx, o)
			}
		}
		if err != nil {
			return "", err
		}
	}
	if len(going) == 0 {
		return "", nil
	}
	return fmt.Sprintf("%s to go (objects left: %d)", slices.Min(going), len(going)), nil
}

func (d *delivery) removeNamespace(ctx context.Context) (string, error) {
	namespace, err := kube.Find(ctx, d.api, corev1.SchemeGroupVersion.WithKind("Namespace"), client.ObjectKey{Name: d.release.Namespace})
	if err != nil || namespace == nil {
		return "", err
	}
	if namespace.GetDeletionTimestamp() == nil {
		err = d.removeWithConsent(ctx, namespace)
	}
	return "namespace " + d.release.Namespace + " to go", err
}
