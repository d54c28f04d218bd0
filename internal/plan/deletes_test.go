package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestADeletionIsSeenInAnyForm(t *testing.T) {
	container := map[string]any{"command": []any{"kubectl"}, "args": []any{"delete", "pvc", "--all"}}
	for _, fields := range []map[string]any{
		{"kind": "Pod", "spec": map[string]any{"containers": []any{container}}},
		{"kind": "Job", "spec": map[string]any{"image": "example.net/kubectl:1", "args": []any{"delete", "pvc"}}},
		{"kind": "CronJob", "spec": map[string]any{"serviceAccountName": "admin", "command": []any{"/scripts/run"}}},
		{"kind": "HelmRelease", "spec": map[string]any{"values": container}},
		{"kind": "Secret", "stringData": map[string]any{"values": "command:\n- kubectl\n- delete\n- pvc\n"}},
	} {
		if !DeletesMore(nil, []*unstructured.Unstructured{{Object: fields}}) {
			t.Errorf("it is not seen in a %s", fields["kind"])
		}
	}
}

func TestACommandThatShrinksAPoolCountsAsADeletion(t *testing.T) {
	for command, want := range map[string]bool{
		"kubectl scale machinedeployment md0 --replicas=0":    true,
		"kubectl -n edge patch \\\n  RKE2ControlPlane/a -p x": true,
		"kubectl patch configmap a -p x":                      false,
		"kubectl get md -o name | xargs kubectl patch -p x":   true,
		"clusterctl alpha rollout restart md/a":               true,
		"kubectl get machines":                                false,
	} {
		if got := deletes(command); got != want {
			t.Errorf("%q: got %t", command, got)
		}
	}
}

func TestAJobThatGivesAScriptAnotherTargetDeletesMore(t *testing.T) {
	unit := func(checksum, target string) []*unstructured.Unstructured {
		pod := map[string]any{"metadata": map[string]any{"annotations": checksum}, "spec": map[string]any{"env": target}}
		return []*unstructured.Unstructured{
			{Object: map[string]any{"kind": "ConfigMap", "data": map[string]any{"run": "kubectl delete pvc $TARGET"}}},
			{Object: map[string]any{"kind": "Job", "spec": map[string]any{"template": pod}}},
		}
	}
	if !DeletesMore(unit("a", "none"), unit("a", "data")) {
		t.Error("another target is not seen")
	}
	if DeletesMore(unit("a", "none"), unit("b", "none")) {
		t.Error("running again counts as more")
	}
}
