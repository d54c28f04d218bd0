package watch

import "testing"

func TestAControlPlaneIsAwaitedWhileItsControllerFindsAVersionOutdated(t *testing.T) {
	for _, tc := range []struct {
		kind, machine, wanted string
		leaving               int
	}{
		{"RKE2ControlPlane", "v1.34.0+rke2r1", "v1.34.0+rke2r1", 0},
		{"RKE2ControlPlane", "v1.34.0", "v1.34.0+rke2r1", 1},
		{"RKE2ControlPlane", "1.34.0+rke2r1", "v1.34.0+rke2r1", 1},
		{"CK8sControlPlane", "1.34.0", "v1.34.0", 0},
	} {
		c := settled(t)
		c.ControlPlane.SetKind(tc.kind)
		c.ControlPlane.Object["spec"].(map[string]any)["version"], c.Machines[0].Spec.Version = tc.wanted, tc.machine
		if pool := c.Pools()[0]; pool.Leaving != tc.leaving || pool.Settled != (tc.leaving == 0) {
			t.Errorf("%+v: got %+v", tc, pool)
		}
	}
}
