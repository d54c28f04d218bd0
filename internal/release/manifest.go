package release

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/redact"
)

// Manifest returns a unit as objects: its Kustomization, its Secrets and its content.
func (u Unit) Manifest(kustomization *unstructured.Unstructured) []*unstructured.Unstructured {
	objects := []*unstructured.Unstructured{kustomization}
	for _, s := range u.Secrets {
		objects = append(objects, s.Object)
	}
	return append(objects, u.Objects...)
}

// Masked returns an object fit to print: a Secret keeps its keys and loses their values.
func Masked(o *unstructured.Unstructured) *unstructured.Unstructured {
	data, ok := o.Object["data"].(map[string]any)
	if !ok || o.GetKind() != "Secret" {
		return o
	}
	hidden := map[string]any{}
	for key := range data {
		hidden[key] = redact.Hidden
	}
	masked := o.DeepCopy()
	masked.Object["data"] = hidden
	return masked
}

// AppliedBy reports whether Flux applied a live object for the named unit of the release in its namespace.
func AppliedBy(o *unstructured.Unstructured, unit string) bool {
	labels := o.GetLabels()
	return labels["kustomize.toolkit.fluxcd.io/name"] == unit && labels["kustomize.toolkit.fluxcd.io/namespace"] == o.GetNamespace()
}
