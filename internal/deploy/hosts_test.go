package deploy

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/release"
)

func TestWhatApplyAndDeleteDoToAHost(t *testing.T) {
	const claimed = "consumerRef: {kind: Metal3Machine, name: a}, image: {url: a}, "
	for _, c := range []struct {
		name, spec, state, unit string
		neverClean              bool
		// applied and deleted are the cleaning mode after each command.
		applied, deleted string
		online           bool
	}{
		{"in use", claimed + "automatedCleaningMode: metadata", "provisioned", "cluster", false, "disabled", "metadata", true},
		{"not yet cleaned", claimed + "automatedCleaningMode: metadata", "provisioning", "cluster", false, "metadata", "metadata", true},
		{"never cleaned", claimed + "automatedCleaningMode: disabled", "provisioned", "cluster", false, "disabled", "disabled", true},
		{"never to be cleaned again", claimed + "automatedCleaningMode: metadata", "provisioned", "cluster", true, "disabled", "disabled", true},
		{"another unit's, in use", claimed + "automatedCleaningMode: metadata", "provisioned", "own", false, "disabled", "metadata", true},
		{"a spare", "automatedCleaningMode: metadata", "available", "cluster", false, "metadata", "metadata", false},
		{"freed, and switched on by Flux", "automatedCleaningMode: disabled", "available", "cluster", false, "disabled", "disabled", false},
		{"just claimed", "consumerRef: {kind: Metal3Machine, name: a}, automatedCleaningMode: metadata", "available", "cluster", false, "metadata", "metadata", true},
		{"provisioned by others", "externallyProvisioned: true, automatedCleaningMode: metadata", "externally provisioned", "cluster", false, "metadata", "metadata", true},
		{"another unit's, free", "automatedCleaningMode: metadata", "available", "own", false, "metadata", "metadata", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			host := &unstructured.Unstructured{}
			must(yaml.Unmarshal([]byte("{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: host, namespace: edge}, "+
				"spec: {online: true, "+c.spec+"}, status: {provisioning: {state: "+c.state+"}}}"), &host.Object))
			host.SetLabels(map[string]string{"kustomize.toolkit.fluxcd.io/name": c.unit, "kustomize.toolkit.fluxcd.io/namespace": "edge"})
			if c.neverClean {
				host.SetAnnotations(map[string]string{release.NeverCleanAnnotation: "true"})
			}
			cluster := &unstructured.Unstructured{Object: map[string]any{"kind": "Metal3Cluster"}}
			d := &delivery{
				api:     fake.NewClientBuilder().WithObjects(host).WithReturnManagedFields().Build(),
				release: &release.Release{Namespace: "edge", Units: []release.Unit{{Name: release.ClusterUnit, Objects: []*unstructured.Unstructured{cluster}}}},
			}
			spec := func(field string) any {
				must(d.api.Get(t.Context(), client.ObjectKeyFromObject(host), host))
				return release.At(host.Object, "spec", field)
			}

			must(d.settleHosts(t.Context()))
			if spec(cleaningField) != c.applied || spec("online") != c.online {
				t.Errorf("after apply: %v", host.Object["spec"])
			}
			version := host.GetResourceVersion()
			must(d.settleHosts(t.Context()))
			if spec(cleaningField) != c.applied || host.GetResourceVersion() != version {
				t.Errorf("a second look wrote to the host: %v", host.Object)
			}
			must(d.wipeHosts(t.Context()))
			if spec(cleaningField) != c.deleted {
				t.Errorf("after delete: %v", host.Object["spec"])
			}
		})
	}
}
