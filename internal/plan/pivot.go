package plan

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// PivotPair returns what bootstrap puts on the management cluster, and what
// takes each part over at the pivot, both under the management units' names.
func PivotPair(bootstrap, management *release.Release, after After) Pair {
	var installed []Content
	after.Units = nil
	for _, u := range bootstrap.Units {
		if next, ok := management.Unit(u.Becomes); ok {
			installed, after.Units = append(installed, asInstalled(u, next.Name)), append(after.Units, asInstalled(next, next.Name))
		}
	}
	// The bootstrap cluster's Flux is suspended first, so it prunes nothing.
	before := Assume(management.Cluster, management.Namespace, installed, nil)
	return Pair{Before: before, After: &after}
}

// asInstalled strips a unit of how it reaches the cluster, and leaves what it puts there.
func asInstalled(u release.Unit, name string) Content {
	rename := func(fields map[string]any, path ...string) {
		if old, ok, _ := unstructured.NestedString(fields, path...); ok {
			_ = unstructured.SetNestedField(fields, strings.Replace(old, u.Name, name, 1), path...) // the field exists
		}
	}
	// Of the unit's own Kustomization, only what alters the objects counts.
	kustomization := &unstructured.Unstructured{Object: map[string]any{"kind": "Kustomization", "spec": map[string]any{
		"alters": release.Hash([]any{u.Spec.Patches, u.Spec.Images, u.Spec.PostBuild, u.Spec.CommonMetadata, u.Spec.TargetNamespace}),
	}}}
	kustomization.SetName(name)
	content := Content{Name: name}
	for _, o := range u.Manifest(kustomization) {
		o = o.DeepCopy()
		unstructured.RemoveNestedField(o.Object, "spec", "kubeConfig")
		rename(o.Object, "metadata", "name")
		rename(o.Object, "spec", "sourceRef", "name")
		rename(o.Object, "spec", "chart", "spec", "sourceRef", "name")
		content.Objects = append(content.Objects, o)
	}
	return content
}
