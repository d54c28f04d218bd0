package watch

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestAMachineNeedsAHostOnlyIfNoneIsOnItsWay(t *testing.T) {
	machine := &clusterv1.Machine{}
	machine.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{Kind: metal3Machine, Name: "m"}
	machine.Spec.Bootstrap.DataSecretName = new("data")
	wanted := object(t, "{metadata: {name: m}, spec: {hostSelector: {matchLabels: {role: worker}, matchExpressions: [{key: rack, operator: notin, values: [b]}]}}}")
	for _, tc := range []struct{ labels, consumer, state, want string }{
		{"role: worker", "", "inspecting", "waits for host h, which is inspecting"},
		{"role: worker", "", "available", "waits for host h, which is available"},
		{"role: worker", "old", "deprovisioning", "waits for host h, which is deprovisioning"},
		{"role: worker", "other", "provisioning", "needs a free host"},
		{"role: control-plane", "", "available", "needs a free host"},
		{"role: worker, rack: b", "", "available", "needs a free host"},
	} {
		host := Host{Unstructured: object(t, "metadata: {name: h, labels: {"+tc.labels+"}}"), Machine: tc.consumer, State: tc.state}
		c := &Cluster{Hosts: []Host{host}, MetalMachines: []*unstructured.Unstructured{wanted}}
		if got, _ := c.lacks(machine); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
	if got, _ := (&Cluster{HostsUnknown: true}).lacks(machine); got != "" {
		t.Errorf("with hosts that cannot be read, it %s", got)
	}
}
