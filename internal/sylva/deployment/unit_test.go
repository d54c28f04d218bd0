package deployment

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestOnlyTheChartsOwnPatchesAreUnderstood(t *testing.T) {
	patch := func(kind, ops string) map[string]any {
		return map[string]any{"target": map[string]any{"kind": kind}, "patch": ops}
	}
	own := []map[string]any{
		patch("HelmRelease", "[{op: replace, path: /metadata, value: {name: cluster}}, {op: replace, path: /spec, value: {releaseName: cluster}}]"),
		patch("Secret", "[{op: replace, path: /metadata, value: {name: helm-unit-values-cluster}}]"),
		patch("HelmRelease", "[{op: add, path: /spec/valuesFrom/0, value: {kind: Secret}}]"),
	}
	selective := patch("HelmRelease", "[{op: replace, path: /spec, value: {}}]")
	selective["target"] = map[string]any{"kind": "HelmRelease", "name": "another"}
	for _, added := range []map[string]any{
		patch("HelmRelease", "[{op: replace, path: /metadata, value: {name: cluster, namespace: other}}]"),
		patch("HelmRelease", "[{op: remove, path: /spec/valuesFrom/0}]"),
		patch("Secret", "[{op: replace, path: /data/values, value: e30=}]"),
		patch("Secret", "{kind: Secret, $patch: delete}"),
		selective,
	} {
		u := &Unit{Name: "cluster", Kustomization: &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"path": "helmrelease-generic"}}}}
		u.readPatches(append(slices.Clone(own), added))
		if len(u.Patches) != 1 || u.HelmRelease["releaseName"] != "cluster" {
			t.Errorf("with %v: got the patches %v and the HelmRelease %v", added, u.Patches, u.HelmRelease)
		}
	}
}
