package watch

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestAStuckPoolIsNamed(t *testing.T) {
	deployment := clusterv1.MachineDeployment{}
	deployment.Name = "md0"
	deployment.Spec.Template.Spec.InfrastructureRef.Name = "new"
	oldSet := clusterv1.MachineSet{ObjectMeta: metav1.ObjectMeta{UID: "set"}}
	machine := clusterv1.Machine{}
	machine.OwnerReferences = []metav1.OwnerReference{{UID: oldSet.UID, Controller: new(true)}}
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
		"1 old to go":           {Hosts: host("m", "")},
		"md0 needs a free host": {Hosts: host("other", "")},
		"md0 needs a free host, and h is registering: no BMC": {Hosts: host("", "no BMC")},
		"md0 cannot provision host h: no image":               {Hosts: host("m", "no image")},
		"md0 needs an address from IPPool primary: exhausted": {Hosts: host("m", ""), Claims: exhausted},
	} {
		c.Deployments, c.Machines = []clusterv1.MachineDeployment{deployment}, []clusterv1.Machine{machine}
		c.Sets = []clusterv1.MachineSet{oldSet}
		if got := c.Pools().Awaited(); !strings.HasSuffix(got, want+")") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
