package plan

import "testing"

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
