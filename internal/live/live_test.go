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

func TestOnlyAHostInUseIsSaidToBeSwitchedOnAndLabelled(t *testing.T) {
	host := func(spec map[string]any) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"kind": "BareMetalHost", "spec": spec}}
	}
	for want, live := range map[bool]map[string]any{false: {"online": false}, true: {"online": false, "consumerRef": map[string]any{"name": "a"}}} {
		spec := map[string]any{"online": true}
		result := host(spec)
		result.SetLabels(map[string]string{"cluster.x-k8s.io/cluster-name": "edge"})
		if keepReleased(host(live), result); spec["online"] != want || (len(result.GetLabels()) == 1) != want {
			t.Errorf("%v: got %v", live, result.Object)
		}
	}
}
