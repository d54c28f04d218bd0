package plan

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
)

func TestTheImageServerStaysForAPoolThatChangesWithoutNewMachines(t *testing.T) {
	sum := strings.Repeat("a", 64)
	image := map[string]any{"checksum": sum, "url": "https://192.0.2.2/" + sum + "/node.raw"}
	template := &unstructured.Unstructured{Object: map[string]any{
		"kind": metalTemplateKind, "spec": map[string]any{"template": map[string]any{"spec": map[string]any{"image": image}}},
	}}
	for _, out := range []Pool{{Action: None}, {Action: Update}, {Action: Scale, Delete: 1}, {Action: Unknown, Unknown: 1}} {
		p := planner{
			Fleet: &Fleet{offer: offer{ends: true}}, after: &After{}, out: Cluster{Pools: []Pool{out}},
			new: []*rollout.Pool{{Templates: []*unstructured.Unstructured{template}}},
		}
		if p.imageUsers(); len(p.out.Blockers) != 1 {
			t.Errorf("with the action %s, the blockers are %v", out.Action, p.out.Blockers)
		}
	}
}
