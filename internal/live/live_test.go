package live

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAUnitIsUnfinishedUntilItHasItsRelease(t *testing.T) {
	for revision, want := range map[string]bool{"": true, "sha256:ffffffffffff0000": true, "sha256:0123456789ab0000": false} {
		unit := &unstructured.Unstructured{Object: map[string]any{
			"spec":   map[string]any{"sourceRef": map[string]any{"name": "release-0123456789ab"}},
			"status": map[string]any{"lastAppliedRevision": revision},
		}}
		if Unfinished(unit) != want {
			t.Errorf("at %q, want %t", revision, want)
		}
		if unit.Object["status"].(map[string]any)["lastAttemptedRevision"] = "sha256:eeeeeeeeeeee0000"; !Unfinished(unit) {
			t.Errorf("at %q, it is finished although Flux has tried another release since", revision)
		}
	}
}

func TestWhatAPlanLeavesToMetal3OnAHost(t *testing.T) {
	host := func(spec map[string]any, labels map[string]string) *unstructured.Unstructured {
		o := &unstructured.Unstructured{Object: map[string]any{"kind": "BareMetalHost", "spec": spec}}
		o.SetLabels(labels)
		return o
	}
	for _, c := range []struct {
		unit                 string
		consumer             any
		switchedOn, labelled bool
	}{
		{"cluster", nil, false, false},
		{"cluster", map[string]any{"name": "a"}, false, true},
		// Only the unit cluster tells Flux to ignore the power.
		{"own-hosts", nil, true, true},
	} {
		live := host(map[string]any{"online": false, "consumerRef": c.consumer}, map[string]string{"kustomize.toolkit.fluxcd.io/name": c.unit})
		spec := map[string]any{"online": true}
		result := host(spec, map[string]string{"cluster.x-k8s.io/cluster-name": "edge"})
		keepReleased(live, result)
		if spec["online"] != c.switchedOn || (len(result.GetLabels()) == 1) != c.labelled {
			t.Errorf("%+v: got %v", c, result.Object)
		}
	}
}
