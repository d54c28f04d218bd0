package live

import (
	"maps"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/release"
)

func TestAHostKeepsItsPauseAndLosesOtherEdits(t *testing.T) {
	const paused, detached = "baremetalhost.metal3.io/paused", "baremetalhost.metal3.io/detached"
	host := func(annotations map[string]string) *unstructured.Unstructured {
		o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "metal3.io/v1alpha1", "kind": "BareMetalHost"}}
		o.SetNamespace("a")
		o.SetName("server")
		o.SetAnnotations(annotations)
		return o
	}
	api := fake.NewClientBuilder().WithReturnManagedFields().Build()
	apply := func(o *unstructured.Unstructured, manager string) *unstructured.Unstructured {
		if err := api.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(o), client.FieldOwner(manager), client.ForceOwnership); err != nil {
			t.Fatal(err)
		}
		return o
	}
	rendered := host(nil)
	apply(release.Merged(rendered), fluxManager)
	planned := apply(host(map[string]string{paused: "", detached: "", "added": "by hand"}), "kubectl")

	if _, err := removeKubectlFields(planned, keptFields(release.KeepsPause(rendered))); err != nil {
		t.Fatal(err)
	}
	if err := SetBackEdits(t.Context(), api, release.Unit{Objects: []*unstructured.Unstructured{rendered}}); err != nil {
		t.Fatal(err)
	}
	want := []string{detached, paused, "kustomize.toolkit.fluxcd.io/ssa"}
	for name, o := range map[string]*unstructured.Unstructured{"planned": planned, "applied": apply(release.Merged(rendered), fluxManager)} {
		if got := slices.Sorted(maps.Keys(o.GetAnnotations())); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
