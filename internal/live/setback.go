package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// keptFields are the fields that stay kubectl's, on an object that keeps its pause or on another.
func keptFields(keepsPause bool) *fieldpath.Set {
	if !keepsPause {
		return fieldpath.NewSet()
	}
	kept := fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "paused"), fieldpath.MakePathOrDie("spec", "suspend"))
	for _, annotation := range []string{
		clusterv1.PausedAnnotation, "baremetalhost.metal3.io/paused", "baremetalhost.metal3.io/detached",
		// kubectl apply needs its record to lift a pause that it has set.
		corev1.LastAppliedConfigAnnotation,
	} {
		kept.Insert(fieldpath.MakePathOrDie("metadata", "annotations", annotation))
	}
	return kept
}

// SetBackEdits makes Flux the manager of what was set with kubectl on those of a
// unit's objects that keep their pause, except for the pause. It changes no
// field: Flux removes those that the release lacks when it next reconciles.
func SetBackEdits(ctx context.Context, api client.Client, u release.Unit) error {
	if u.Spec.KubeConfig != nil {
		// The objects are on another cluster.
		return nil
	}
	for _, o := range u.Objects {
		key := client.ObjectKey{Namespace: cmp.Or(u.Spec.TargetNamespace, o.GetNamespace()), Name: u.Spec.NamePrefix + o.GetName() + u.Spec.NameSuffix}
		if !u.KeepsPause(o) || key.Namespace == "" {
			continue
		}
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			live, err := kube.Find(ctx, api, o.GroupVersionKind(), key)
			if err != nil || live == nil || plan.Ignored(live) {
				return err
			}
			return giveToFlux(ctx, api, live)
		})
		if err != nil {
			return fmt.Errorf("cannot set back what kubectl changed on %s: %w", kube.Describe(o), err)
		}
	}
	return nil
}

func giveToFlux(ctx context.Context, api client.Client, o *unstructured.Unstructured) error {
	kept, moved := keptFields(true), fieldpath.NewSet()
	entries := o.GetManagedFields()
	for i, entry := range entries {
		if !takenOver(entry.Manager) || entry.Subresource != "" {
			continue
		}
		theirs, err := fieldsOf(o, entry)
		if err != nil {
			return err
		}
		moved = moved.Union(theirs.Difference(kept))
		// The API server drops an entry that is left with no field.
		if err := setFields(&entries[i], theirs.Intersection(kept)); err != nil {
			return err
		}
	}
	if moved.Empty() {
		return nil
	}
	i := slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == fluxManager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
	})
	if i < 0 {
		i = len(entries)
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: fluxManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: o.GetAPIVersion(), FieldsType: "FieldsV1",
		})
	}
	own, err := fieldsOf(o, entries[i])
	if err != nil {
		return err
	}
	if err := setFields(&entries[i], own.Union(moved)); err != nil {
		return err
	}
	patch := client.MergeFromWithOptions(o.DeepCopy(), client.MergeFromWithOptimisticLock{})
	o.SetManagedFields(entries)
	return client.IgnoreNotFound(api.Patch(ctx, o, patch))
}

func setFields(entry *metav1.ManagedFieldsEntry, fields *fieldpath.Set) error {
	encoded, err := fields.ToJSON()
	entry.FieldsV1 = metav1.NewFieldsV1(string(encoded))
	return err
}
