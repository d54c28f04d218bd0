package rollout

import (
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestAVersionThatNeverJoinedCanBeUndone(t *testing.T) {
	pool, newer := &Pool{Version: "v1.34.3"}, Machine{Version: "v1.35.99", Object: &clusterv1.Machine{}}
	if fault := pool.VersionFault([]Machine{newer}); fault != nil {
		t.Errorf("got %+v", fault)
	}
	newer.Object.Status.NodeRef.Name = "node"
	if fault := pool.VersionFault([]Machine{newer}); fault == nil || fault.Code != "version-downgrade" {
		t.Errorf("once it has joined, got %+v", fault)
	}
}

func TestAnUpgradeThatWasHeldCanBeUndone(t *testing.T) {
	joined := &clusterv1.Machine{Status: clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: "node"}}}
	pool := &Pool{Version: "v1.34.3", Replicas: 3}
	old, newer := Machine{Version: "v1.34.3", Object: joined}, Machine{Version: "v1.35.0", Object: joined}
	if fault := pool.VersionFault([]Machine{old, old, old, newer}); fault != nil {
		t.Errorf("with a surge machine alone, got %+v", fault)
	}
	if fault := pool.VersionFault([]Machine{old, old, newer, newer}); fault == nil {
		t.Error("a control plane that has lost a machine may go back")
	}
}
