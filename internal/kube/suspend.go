package kube

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// AppliedByCoppice reports whether the fields are those of a release, and not of a later patch.
func AppliedByCoppice(e metav1.ManagedFieldsEntry) bool {
	return e.Manager == FieldManager && e.Operation == metav1.ManagedFieldsOperationApply
}

// Suspended reports whether a Flux object is suspended.
func Suspended(o *unstructured.Unstructured) bool {
	is, _, _ := unstructured.NestedBool(o.Object, "spec", "suspend")
	return is
}

// SuspendedByHand reports whether a Flux object is suspended although the values did not ask for it. No release ends that.
func SuspendedByHand(o *unstructured.Unstructured) bool {
	return Suspended(o) && !suspendedBy(o, metav1.ManagedFieldsOperationApply)
}

// SuspendedByCommand reports whether a Flux object was suspended by a command that removes or moves its cluster.
func SuspendedByCommand(o *unstructured.Unstructured) bool {
	return Suspended(o) && suspendedBy(o, metav1.ManagedFieldsOperationUpdate)
}

func suspendedBy(o *unstructured.Unstructured, operation metav1.ManagedFieldsOperationType) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == FieldManager && e.Operation == operation && strings.Contains(e.FieldsV1.GetRawString(), `"f:suspend"`)
	})
}
