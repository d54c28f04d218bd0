package pivot

import (
	"context"
	"fmt"
	"slices"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/watch"
)

// heldAnnotation marks what the pivot itself paused or suspended. It is set in
// the same write, so a pause without it is someone else's.
const heldAnnotation = "coppice.dev/held-for-pivot"

func heldByPivot(o metav1.Object) bool {
	_, held := o.GetAnnotations()[heldAnnotation]
	return held
}

// Started reports whether a pivot has begun to stop the source's Flux. From
// then on nothing may be delivered to the source.
func Started(ctx context.Context, source client.Reader) (bool, error) {
	units, err := kube.FindAll(ctx, source, kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind))
	return slices.ContainsFunc(units, func(o *unstructured.Unstructured) bool { return heldByPivot(o) }), err
}

// freeze brings the source to rest, and returns the objects to move.
func (m *mover) freeze(ctx context.Context) ([]*unstructured.Unstructured, error) {
	var (
		kinds   []movableKind
		objects []*unstructured.Unstructured
	)
	checkTarget := func(ctx context.Context) (_ string, err error) {
		if kinds, err = movableKinds(ctx, m.Source); err != nil {
			return "", err
		}
		if objects, err = takeInventory(ctx, m.Source, kinds, m.Cluster); err != nil {
			return "", err
		}
		if err := checkHostsMove(ctx, m.Source, m.Cluster.Namespace, objects); err != nil {
			return "", err
		}
		return "", m.checkTarget(objects)
	}
	atRest := func(ctx context.Context) (_ string, err error) {
		if objects, err = takeInventory(ctx, m.Source, kinds, m.Cluster); err != nil {
			return "", err
		}
		return notAtRest(objects), nil
	}
	for _, check := range []watch.Check{m.steady, m.hostsSteady, m.checkAlone, checkTarget, m.suspendUnits, m.suspendCharts, m.pause, m.pauseFreeHosts, atRest} {
		if err := watch.Until(ctx, m.Progress, check); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (m *mover) steady(ctx context.Context) (string, error) {
	_, awaited, err := m.readSource(ctx)
	return awaited, err
}

// readSource reads the source's cluster, and says what keeps it from being paused now.
func (m *mover) readSource(ctx context.Context) (*clusterv1.Cluster, string, error) {
	cluster, err := watch.ReadCluster(ctx, m.Source, m.Cluster)
	switch {
	case err != nil:
		return nil, "", err
	case cluster == nil:
		return nil, "", fmt.Errorf("the bootstrap cluster holds no Cluster %s", m.Cluster)
	case heldByPivot(&cluster.Object) && ptr.Deref(cluster.Object.Spec.Paused, false):
		return &cluster.Object, "", nil
	case cluster.Paused() != "":
		return nil, "", fmt.Errorf("%s is paused, and not by coppice: unpause it when it may move", cluster.Paused())
	}
	return &cluster.Object, cluster.Pools().Awaited(), nil
}

// checkAlone refuses a source with a second cluster, which would lose its manager.
func (m *mover) checkAlone(ctx context.Context) (string, error) {
	var clusters clusterv1.ClusterList
	if err := m.Source.List(ctx, &clusters); err != nil {
		return "", fmt.Errorf("cannot list the clusters: %w", err)
	}
	for _, c := range clusters.Items {
		if key := client.ObjectKeyFromObject(&c); key != m.Cluster {
			return "", fmt.Errorf("the bootstrap cluster also holds Cluster %s: delete it or move it first", key)
		}
	}
	return "", nil
}

func (m *mover) checkTarget(objects []*unstructured.Unstructured) error {
	for _, o := range objects {
		gvk := o.GroupVersionKind()
		if _, err := m.Target.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version); err != nil {
			return fmt.Errorf("the management cluster lacks the provider of %s: %w", identify(o), err)
		}
	}
	return nil
}

// suspendUnits stops Flux from putting back what the move deletes. Suspending
// does not stop a reconciliation under way, so it waits for a request to be answered.
func (m *mover) suspendUnits(ctx context.Context) (string, error) {
	units, err := m.suspend(ctx, kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind))
	for _, unit := range units {
		if !watch.Answered(unit) {
			return "Flux to stop on the bootstrap cluster", nil
		}
	}
	return "", err
}

// suspendCharts leaves the management cluster's Helm releases to its own Flux.
func (m *mover) suspendCharts(ctx context.Context) (string, error) {
	_, err := m.suspend(ctx, helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind))
	return "", err
}

func (m *mover) suspend(ctx context.Context, kind schema.GroupVersionKind) ([]*unstructured.Unstructured, error) {
	objects, err := kube.FindAll(ctx, m.Source, kind)
	if err != nil {
		return nil, err
	}
	for _, o := range objects {
		if heldByPivot(o) && watch.Flux(o).Phase == watch.Suspended {
			continue
		}
		if err := kube.Patch(ctx, m.Source, o, kube.Fields{
			"metadata": kube.Fields{"annotations": kube.Fields{heldAnnotation: "true", fluxmeta.ReconcileRequestAnnotation: time.Now().Format(time.RFC3339Nano)}},
			"spec":     kube.Fields{"suspend": true},
		}); err != nil {
			return nil, fmt.Errorf("cannot suspend %s: %w", identify(o), err)
		}
	}
	return objects, nil
}

func (m *mover) pause(ctx context.Context) (string, error) {
	cluster, awaited, err := m.readSource(ctx)
	if err != nil || awaited != "" {
		return awaited, err
	}
	// The version makes the write fail if someone has paused the cluster since it was read.
	if err := kube.Patch(ctx, m.Source, cluster, kube.Fields{
		"metadata": kube.Fields{"resourceVersion": cluster.ResourceVersion, "annotations": kube.Fields{heldAnnotation: "true"}},
		"spec":     kube.Fields{"paused": true},
	}); err != nil {
		return "", fmt.Errorf("cannot pause Cluster %s: %w", m.Cluster, err)
	}
	return "", nil
}

// notAtRest says why objects of a paused cluster cannot be trusted to stay as they are, or returns "".
func notAtRest(objects []*unstructured.Unstructured) string {
	for _, o := range objects {
		paused := watch.Condition(o, clusterv1.PausedCondition).Status
		// Other providers need not report a pause, nor notice one at once.
		reports := isCore(o, clusterv1.ClusterKind, "MachineDeployment", "MachineSet") ||
			paused != "" && o.GroupVersionKind().Group == "controlplane.cluster.x-k8s.io"
		// A pause does not wake a Machine, but its controller shares the Cluster's cache.
		if reports && paused != metav1.ConditionTrue || isCore(o, "Machine") && paused == "" {
			return "the controllers to see that the cluster is paused"
		}
		if host, ok := watch.AsHost(o); ok && hostNotAtRest(host) != "" {
			return hostNotAtRest(host)
		}
		if _, blocked := o.GetAnnotations()[blockMoveAnnotation]; blocked {
			return fmt.Sprintf("%s to lose the annotation %s", identify(o), blockMoveAnnotation)
		}
		if o.GetDeletionTimestamp() != nil {
			return fmt.Sprintf("%s to be deleted", identify(o))
		}
	}
	return ""
}
