package plan

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
)

// Without that, the guard would hold the machine for ever, and every apply would stop at it.
func TestAMachineThatOnlyItsControllerFindsOutdatedIsNamed(t *testing.T) {
	plane := &unstructured.Unstructured{Object: map[string]any{"kind": "RKE2ControlPlane", "spec": map[string]any{
		"replicas": int64(2), "version": "v1.34.3", "rolloutStrategy": map[string]any{"type": "RollingUpdate"},
	}}}
	objects := []*unstructured.Unstructured{plane}
	machines := rollout.Pools(objects)[0].Assumed()
	machines[0].Name, machines[1].Name = "held", "other"
	pair := Pair{
		Before: &Before{Objects: objects, Machines: machines, Live: true, Held: []rollout.Hold{
			{Pool: rollout.ControlPlane, Machines: []string{"held"}, Outdated: true, Cause: "its spec has changed (a new default)"},
		}},
		After: &After{Units: []Content{{Name: "cluster", Objects: objects}}},
	}
	pool := NewFleet(pair, Options{}).Cluster(pair).Pools[0]
	if pool.Replace != 1 || !slices.Equal(pool.Machines, []string{"held"}) || !strings.Contains(strings.Join(pool.Reasons, ""), "a new default") {
		t.Errorf("got %+v", pool)
	}
}
