package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/lease"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// Consent is what the gate has let through for one cluster, in the guard's terms.
type Consent struct {
	// Pools has what may go in each pool.
	Pools map[string]guard.Allowance
	// CRDs names those that may be pruned.
	CRDs []string
}

// consented runs work, which gives consent as it goes, and withdraws what is left however it ends.
func (d *delivery) consented(ctx context.Context, consent Consent, guarded bool, work func() error) error {
	if !guarded {
		return work()
	}
	d.rollout = guard.NewRollout(d.api, consent.Pools, d.progress)
	err := d.retry(ctx, func(ctx context.Context) error { return d.allowCRDs(ctx, consent.CRDs) })
	if err == nil {
		err = work()
	}
	if errors.Is(context.Cause(ctx), lease.ErrLost) {
		// The consent is the new holder's now.
		return err
	}
	underWay, stopErr := Stop(ctx, d.api, StopOptions{Cluster: clusterKey(d.release), Progress: d.progress})
	switch {
	case stopErr != nil:
		return errors.Join(err, stopErr)
	case err != nil && len(underWay) > 0:
		return fmt.Errorf("%w\nThe control plane goes on to the end of its rollout, and removes %s. No further worker goes", err, strings.Join(underWay, ", "))
	}
	return err
}

func (d *delivery) allowCRDs(ctx context.Context, names []string) error {
	for _, name := range names {
		if !guard.CoversCRD(name) {
			continue
		}
		crd, err := kube.Find(ctx, d.api, apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), client.ObjectKey{Name: name})
		if err == nil && crd != nil {
			err = d.giver.Deletion(ctx, crd)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// beginRollout is called before a unit is switched to the release.
func (d *delivery) beginRollout(ctx context.Context, u release.Unit) error {
	if d.rollout == nil || u.Name != release.ClusterUnit || d.release.Idle()[u.Name] {
		return nil
	}
	cluster, err := watch.ReadCluster(ctx, d.api, clusterKey(d.release))
	if err != nil || cluster == nil {
		return err
	}
	return d.rollout.Begin(ctx, cluster)
}

// stoppedByGuard returns an error if Flux's message says that the guard has refused it something. Flux would try for ever.
func stoppedByGuard(unit, message string) error {
	if !guard.Refused(message) {
		return nil
	}
	return fmt.Errorf("stopped, since unit %s would remove what the plan did not name: %s\nNo machine was lost", unit, strings.TrimSpace(message))
}

// removeWithConsent deletes an object that has nothing left in it, and that the guard may protect all the same.
func (d *delivery) removeWithConsent(ctx context.Context, o *unstructured.Unstructured) error {
	if err := d.giver.DeleteAlone(ctx, o); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot delete %s: %w", kube.Describe(o), err)
	}
	return nil
}

// partsOfPool returns what goes with a pool, and then the pool.
func partsOfPool(cluster *watch.Cluster, md *clusterv1.MachineDeployment) (parts []client.Object) {
	for i, m := range cluster.Machines {
		if m.Labels[clusterv1.MachineDeploymentNameLabel] == md.Name {
			parts = append(parts, &cluster.Machines[i])
		}
	}
	for i := range cluster.Sets {
		if metav1.IsControlledBy(&cluster.Sets[i], md) {
			parts = append(parts, &cluster.Sets[i])
		}
	}
	return append(parts, md)
}
