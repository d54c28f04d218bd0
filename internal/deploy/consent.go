package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/lease"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch"
)

// Approval is a cluster's plan that has passed the gate.
type Approval struct {
	plan.Cluster
	// Machines are those that the plan saw.
	Machines []rollout.Machine
}

// allowances says what may go in each pool. It names UIDs, so it reaches no machine that the plan has not seen.
func (a Approval) allowances() map[string]guard.Allowance {
	allowances := map[string]guard.Allowance{}
	for _, pool := range a.Pools {
		allowance := guard.Allowance{Choose: pool.Unnamed(), Grows: pool.Create > 0}
		for _, m := range a.Machines {
			switch {
			case m.Pool != pool.Name || m.Leaving:
			case slices.Contains(pool.Machines, m.Name):
				allowance.Named = append(allowance.Named, types.UID(m.UID))
			default:
				allowance.Others = append(allowance.Others, types.UID(m.UID))
			}
		}
		allowances[pool.Name] = allowance
	}
	return allowances
}

// consented runs work, which gives consent as it goes, and withdraws what is left however it ends.
func (d *delivery) consented(ctx context.Context, work func() error) error {
	var status guard.Status
	if err := d.retry(ctx, func(ctx context.Context) (err error) {
		status, err = guard.Read(ctx, d.api)
		return err
	}); err != nil {
		return err
	}
	if !status.State.Refuses() {
		return work()
	}
	d.rollout = guard.NewRollout(d.api, d.approval.allowances(), d.progress)
	err := d.retry(ctx, d.allowCRDs)
	if err == nil {
		err = work()
	}
	if errors.Is(context.Cause(ctx), lease.ErrLost) {
		// The consent is the new holder's now.
		return err
	}
	now := errors.Is(context.Cause(ctx), lease.ErrInterruptedNow)
	underWay, stopErr := Stop(ctx, d.api, StopOptions{Cluster: clusterKey(d.release), Now: now, Progress: d.progress})
	switch {
	case stopErr != nil:
		return errors.Join(err, stopErr)
	case err != nil && len(underWay) > 0 && !now:
		return fmt.Errorf("%w\nThe control plane goes on to the end of its rollout, and removes %s. No further worker goes", err, strings.Join(underWay, ", "))
	}
	return err
}

// allowCRDs lets Flux prune the CRDs that the plan lists.
func (d *delivery) allowCRDs(ctx context.Context) error {
	kind := apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	for _, ref := range plan.Of([]plan.Cluster{d.approval.Cluster}).Grave() {
		if ref.Kind != kind.Kind || ref.Remote != "" || !guard.CoversCRD(ref.Name) {
			continue
		}
		crd, err := kube.Find(ctx, d.api, kind, client.ObjectKey{Name: ref.Name})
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
