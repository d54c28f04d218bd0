package simulator

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// MovedAnnotation marks an object that is deleted because it now lives elsewhere.
const MovedAnnotation = "clusterctl.cluster.x-k8s.io/delete-for-move"

// Annotated reports whether an object has an annotation, whatever its value.
func Annotated(object metav1.Object, annotation string) bool {
	_, found := object.GetAnnotations()[annotation]
	return found
}

// Paused reports whether a Cluster, or one of its objects, tells providers to do nothing.
func Paused(cluster *clusterv1.Cluster, object metav1.Object) bool {
	return ptr.Deref(cluster.Spec.Paused, false) || Annotated(object, clusterv1.PausedAnnotation)
}

// OwnerName returns the name of an object's owner of a kind, or "".
func OwnerName(object metav1.Object, kind string) string {
	for _, owner := range object.GetOwnerReferences() {
		if owner.Kind == kind {
			return owner.Name
		}
	}
	return ""
}

// Owner refers to an object as an owner that is not the controller.
func Owner(object metav1.Object, kind schema.GroupVersionKind) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: object.GetName(), UID: object.GetUID()}
}

// OwnedBy reports whether an object has the owner with a UID.
func OwnedBy(object metav1.Object, uid types.UID) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == uid })
}

// Adopt adds an owner to an object.
func Adopt(ctx context.Context, c client.Client, object client.Object, owner metav1.OwnerReference) error {
	if OwnedBy(object, owner.UID) {
		return nil
	}
	patch := client.MergeFromWithOptions(object.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	object.SetOwnerReferences(append(object.GetOwnerReferences(), owner))
	return c.Patch(ctx, object, patch)
}

// Find returns nil for an object that does not exist, or has no name.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Client, namespace, name string) (P, error) {
	if name == "" {
		return nil, nil
	}
	object := P(new(T))
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// Resolve reads the object of a reference that names no version, and is Pending while it is missing.
func Resolve(ctx context.Context, c client.Client, namespace string, ref clusterv1.ContractVersionedObjectReference) (*unstructured.Unstructured, error) {
	mapping, err := c.RESTMapper().RESTMapping(ref.GroupKind())
	if err != nil {
		return nil, Pendingf("the cluster has no kind %s: install its provider", ref.GroupKind())
	}
	object := Object(mapping.GroupVersionKind)
	return object, Require(ctx, c, namespace, ref.Name, object)
}

// InNamespace wakes a loop's objects when one of another kind changes in their namespace.
func InNamespace(kind client.Object) Watch {
	return Watch{Kind: kind, Wakes: func(changed, own client.Object) bool { return changed.GetNamespace() == own.GetNamespace() }}
}

// OwnerMachine wakes a loop's objects when the Machine that owns them changes.
func OwnerMachine() Watch {
	return Watch{Kind: &clusterv1.Machine{}, Wakes: func(machine, own client.Object) bool {
		return machine.GetNamespace() == own.GetNamespace() && machine.GetName() == OwnerName(own, "Machine")
	}}
}

// MachineOf returns the Machine that owns an object, and its Cluster. The Cluster is nil if either is missing.
func MachineOf(ctx context.Context, c client.Client, object client.Object) (*clusterv1.Machine, *clusterv1.Cluster, error) {
	machine, err := Find[clusterv1.Machine](ctx, c, object.GetNamespace(), OwnerName(object, "Machine"))
	if machine == nil || err != nil {
		return nil, nil, err
	}
	cluster, err := Find[clusterv1.Cluster](ctx, c, machine.Namespace, machine.Spec.ClusterName)
	return machine, cluster, err
}
