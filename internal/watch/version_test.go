package watch

import "testing"

func TestAMachineIsOldByThePlansRuleOfVersions(t *testing.T) {
	for kind, leaving := range map[string]int{"RKE2ControlPlane": 1, "KubeadmControlPlane": 1, "CK8sControlPlane": 0} {
		c := settled(t)
		c.ControlPlane.SetKind(kind)
		c.Machines[0].Spec.Version = "1.34.0"
		if got := c.Pools()[0].Leaving; got != leaving {
			t.Errorf("%s: %d machines are to go, want %d", kind, got, leaving)
		}
	}
}
