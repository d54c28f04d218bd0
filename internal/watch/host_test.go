package watch

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestAStuckPoolIsNamed(t *testing.T) {
	deployment := clusterv1.MachineDeployment{}
	deployment.Name = "md0"
	machine := clusterv1.Machine{}
	machine.Labels = map[string]string{clusterv1.MachineDeploymentNameLabel: "md0"}
	machine.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{Kind: metal3Machine, Name: "m"}
	machine.Spec.Bootstrap.DataSecretName = new("data")
	host := func(machine, message string) []Host {
		h := Host{Unstructured: &unstructured.Unstructured{}, Machine: machine, State: "registering", Error: message}
		h.SetName("h")
		return []Host{h}
	}
	exhausted := []unstructured.Unstructured{{Object: map[string]any{
		"spec": map[string]any{"pool": map[string]any{"name": "primary"}}, "status": map[string]any{"errorMessage": "exhausted"},
	}}}
	for want, c := range map[string]Cluster{
		"machines ready":        {Hosts: host("m", "")},
		"md0 needs a free host": {Hosts: host("other", "")},
		"md0 needs a free host, and h is registering: no BMC": {Hosts: host("", "no BMC")},
		"md0 cannot provision host h: no image":               {Hosts: host("m", "no image")},
		"md0 needs an address from IPPool primary: exhausted": {Hosts: host("m", ""), Claims: exhausted},
	} {
		c.Deployments, c.Machines = []clusterv1.MachineDeployment{deployment}, []clusterv1.Machine{machine}
		if got := c.Pools().Awaited(); !strings.HasSuffix(got, want+")") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
