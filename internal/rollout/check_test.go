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
