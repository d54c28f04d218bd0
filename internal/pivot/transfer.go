package pivot

import (
	"bytes"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/kube"
)

// copyObject creates an object on the target, or overwrites an earlier copy.
// uids maps the source's UIDs to the target's, and gains the object's own.
func copyObject(ctx context.Context, target client.Client, original *unstructured.Unstructured, uids map[types.UID]types.UID) error {
	o := original.DeepCopy()
	o.SetUID("")
	o.SetResourceVersion("")
	o.SetManagedFields(nil)
	o.SetOwnerReferences(movedOwners(original, uids))

	existing, err := identify(o).read(ctx, target)
	switch {
	case apierrors.IsNotFound(err):
		err = target.Create(ctx, o)
	case err == nil && o.GetNamespace() == "":
		// An object outside the namespace may serve others too.
		uids[original.GetUID()] = existing.GetUID()
		return nil
	case err == nil:
		o.SetUID(existing.GetUID())
		o.SetResourceVersion(existing.GetResourceVersion())
		err = target.Update(ctx, o)
	}
	if err != nil {
		return fmt.Errorf("cannot copy %s: %w", identify(original), err)
	}
	uids[original.GetUID()] = o.GetUID()

	// The write made coppice the manager of every field. Left so, a field that
	// Flux or a controller stops applying would never be removed.
	if err := kube.Patch(ctx, target, o, kube.Fields{"metadata": kube.Fields{"managedFields": movedManagers(original, uids)}}); err != nil {
		return fmt.Errorf("cannot restore the field managers of %s: %w", identify(original), err)
	}
	return nil
}

// movedOwners drops an owner that does not move, or the target would collect the object as garbage.
func movedOwners(o *unstructured.Unstructured, uids map[types.UID]types.UID) []metav1.OwnerReference {
	var owners []metav1.OwnerReference
	for _, owner := range o.GetOwnerReferences() {
		if uid, moved := uids[owner.UID]; moved {
			owner.UID = uid
			owners = append(owners, owner)
		}
	}
	return owners
}

// movedManagers returns an object's managed fields, in which owner references are keyed by UID.
func movedManagers(o *unstructured.Unstructured, uids map[types.UID]types.UID) []metav1.ManagedFieldsEntry {
	entries := o.GetManagedFields()
	for _, owner := range o.GetOwnerReferences() {
		uid, moved := uids[owner.UID]
		for _, entry := range entries {
			if moved && entry.FieldsV1 != nil {
				entry.FieldsV1.SetRawBytes(bytes.ReplaceAll(entry.FieldsV1.GetRawBytes(), []byte(owner.UID), []byte(uid)))
			}
		}
	}
	return entries
}

// verify checks that the target holds the whole inventory under its own
// owners, and waits until its controllers have seen it. Unpaused sooner, they
// could act on a part of it.
func (m *mover) verify(ctx context.Context) (string, error) {
	var objects []*unstructured.Unstructured
	present := map[types.UID]bool{}
	for _, entry := range m.record.Objects {
		o, err := entry.read(ctx, m.Target)
		if err != nil {
			return "", fmt.Errorf("the management cluster does not match the inventory: %w", err)
		}
		objects, present[o.GetUID()] = append(objects, o), true
	}
	for _, o := range objects {
		for _, owner := range o.GetOwnerReferences() {
			if o.GetNamespace() != "" && !present[owner.UID] {
				return "", fmt.Errorf("the management cluster does not match the inventory: %s has lost its owner, %s %s", identify(o), owner.Kind, owner.Name)
			}
		}
	}
	// Someone who has unpaused a whole target has only done the next step early.
	if paused, _, _ := unstructured.NestedBool(objects[0].Object, "spec", "paused"); !paused {
		return "", nil
	}
	return notAtRest(objects), nil
}

// checkSourcePaused guards the release: deleting a Machine of a running cluster destroys the machine.
func (m *mover) checkSourcePaused(ctx context.Context) error {
	var cluster clusterv1.Cluster
	if err := m.Source.Get(ctx, m.Cluster, &cluster); err != nil {
		return client.IgnoreNotFound(err)
	}
	if !ptr.Deref(cluster.Spec.Paused, false) {
		return fmt.Errorf("someone has unpaused Cluster %s on the bootstrap cluster: set its spec.paused again, and look for machines that were made since", m.Cluster)
	}
	return nil
}

// releaseObject deletes an object from the source without its controller acting on that.
func releaseObject(ctx context.Context, source client.Client, giver *guard.Giver, entry Object) error {
	o := entry.stub()
	err := kube.Patch(ctx, source, o, kube.Fields{"metadata": kube.Fields{"annotations": kube.Fields{deleteForMoveAnnotation: ""}}})
	if err == nil && ownsCloudResource(o) {
		err = kube.Patch(ctx, source, o, kube.Fields{"spec": kube.Fields{"managedOptions": kube.Fields{"onDelete": "detach"}}})
	}
	if err == nil {
		err = giver.DeleteAlone(ctx, o)
	}
	if err == nil {
		// Finalizers go last: even a paused controller puts its own back on a live object.
		err = kube.Patch(ctx, source, o, kube.Fields{"metadata": kube.Fields{"finalizers": nil}})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot release %s: %w", entry, err)
	}
	return nil
}

// ownsCloudResource reports whether an object is one that OpenStack's resource
// controller would delete from the cloud. It knows of no pause and no move.
func ownsCloudResource(o *unstructured.Unstructured) bool {
	policy, _, _ := unstructured.NestedString(o.Object, "spec", "managementPolicy")
	return o.GroupVersionKind().Group == "openstack.k-orc.cloud" && policy == "managed"
}

// unpause lifts the pivot's own pause from the target, and no other.
func (m *mover) unpause(ctx context.Context) error {
	var cluster clusterv1.Cluster
	err := m.Target.Get(ctx, m.Cluster, &cluster)
	if err == nil && heldByPivot(&cluster) {
		err = kube.Patch(ctx, m.Target, &cluster, kube.Fields{
			"metadata": kube.Fields{"annotations": kube.Fields{heldAnnotation: nil}},
			"spec":     kube.Fields{"paused": nil},
		})
	}
	if err != nil {
		return fmt.Errorf("cannot unpause Cluster %s: %w", m.Cluster, err)
	}
	return nil
}
