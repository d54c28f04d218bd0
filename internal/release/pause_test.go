package release

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestOnlyWhatCanBePausedIsPackedWithThePolicyMerge(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind, own string
		merged                bool
	}{
		{"cluster.x-k8s.io/v1beta2", "MachineDeployment", "", true},
		{"controlplane.cluster.x-k8s.io/v1beta2", "RKE2ControlPlane", "", true},
		{"metal3.io/v1alpha1", "BareMetalHost", "", true},
		{"source.toolkit.fluxcd.io/v1", "GitRepository", "", true},
		{"source.toolkit.fluxcd.io/v1", "GitRepository", "Override", false},
		{"infrastructure.cluster.x-k8s.io/v1beta2", "Metal3MachineTemplate", "", false},
		{"apps/v1", "Deployment", "", false},
	} {
		o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": c.apiVersion, "kind": c.kind}}
		if c.own != "" {
			o.SetLabels(map[string]string{policyKey: c.own})
		}
		files, err := (&Release{Units: []Unit{{Name: "a", Objects: []*unstructured.Unstructured{o}}}}).Files()
		if err != nil {
			t.Fatal(err)
		}
		if packed := string(files[1].Content); strings.Contains(packed, policyKey+": Merge") != c.merged || o.GetAnnotations() != nil {
			t.Errorf("want Merge to be %t, in the artifact alone:\n%s", c.merged, packed)
		}
	}
}
