package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// Of a unit with patches, a live plan has only the Kustomization, with a hash of the objects.
func TestAPatchedProvidersNewVersionIsUnknownInALivePlan(t *testing.T) {
	side := func(version string) ([]Content, *values.Node) {
		kustomization := &unstructured.Unstructured{Object: map[string]any{"kind": "Kustomization", "spec": map[string]any{"patches": []any{"any"}}}}
		kustomization.SetAnnotations(map[string]string{release.ContentAnnotation: release.Hash(version)})
		deployment := &unstructured.Unstructured{Object: map[string]any{"kind": "MachineDeployment", "spec": map[string]any{"replicas": int64(2)}}}
		deployment.SetName("md0")
		unit := map[string]any{"version": version, "providers": map[string]any{"CoreProvider": map[string]any{"name": "cluster-api"}}}
		return []Content{
			{Name: "capi", Objects: []*unstructured.Unstructured{kustomization}},
			{Name: release.ClusterUnit, Objects: []*unstructured.Unstructured{deployment}},
		}, values.From(map[string]any{"units": map[string]any{"capi": unit}}, values.Position{}, false)
	}
	old, applied := side("v1.14.0")
	before := &Before{Live: true, Units: old, Objects: old[1].Objects, History: []Applied{{Values: applied}}}
	before.Machines = rollout.Pools(before.Objects)[0].Assumed()
	for version, want := range map[string]Action{"v1.14.0": None, "v1.14.9": Unknown} {
		pair := Pair{Before: before, After: &After{Providers: []string{"capd", "cabpk"}}}
		pair.After.Units, pair.After.Values = side(version)
		pool := NewFleet(pair, Options{}).Cluster(pair).Pools[0]
		if pool.Action != want || want == Unknown && (len(pool.Causes) != 1 || pool.Causes[0].After != version) {
			t.Errorf("to %s: got %+v", version, pool)
		}
	}
}
