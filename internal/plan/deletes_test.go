package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/kube"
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

func TestOnlyAKeyThatCoppiceAppliedLeavesASecret(t *testing.T) {
	entry := func(manager, operation, key string) any {
		return map[string]any{"manager": manager, "operation": operation, "fieldsV1": map[string]any{"f:data": map[string]any{"f:" + key: map[string]any{}}}}
	}
	secret := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{
		"managedFields": []any{entry(kube.FieldManager, "Apply", "own"), entry("a-controller", "Update", "token")},
	}}}
	if !isApplied(secret, "own") || isApplied(secret, "token") {
		t.Errorf("got %t for its own key, and %t for the controller's", isApplied(secret, "own"), isApplied(secret, "token"))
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
