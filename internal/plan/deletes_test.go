package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestADeletionMayBeSplitIntoCommandAndArgs(t *testing.T) {
	container := map[string]any{"command": []any{"kubectl"}, "args": []any{"delete", "pvc", "--all"}}
	pod := &unstructured.Unstructured{Object: map[string]any{"kind": "Pod", "spec": map[string]any{"containers": []any{container}}}}
	if !DeletesMore(nil, []*unstructured.Unstructured{pod}) {
		t.Error("it is not seen")
	}
}

func TestACommandThatShrinksAPoolCountsAsADeletion(t *testing.T) {
	for command, want := range map[string]bool{
		"kubectl scale machinedeployment md0 --replicas=0":    true,
		"kubectl -n edge patch \\\n  RKE2ControlPlane/a -p x": true,
		"kubectl patch configmap a -p x":                      false,
		"kubectl get machines":                                false,
	} {
		if got := deletion.MatchString(command); got != want {
			t.Errorf("%q: got %t", command, got)
		}
	}
}
