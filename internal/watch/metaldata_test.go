package watch

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestAMachineShowsTheErrorOfItsOwnMetal3Data(t *testing.T) {
	data := func(claim, message string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"claim": map[string]any{"name": claim}}, "status": map[string]any{"errorMessage": message}}}
	}
	machine := &clusterv1.Machine{}
	machine.Spec.InfrastructureRef, machine.Spec.Bootstrap.DataSecretName = clusterv1.ContractVersionedObjectReference{Kind: metal3Machine, Name: "m"}, new("data")
	c := Cluster{Hosts: []Host{{Unstructured: &unstructured.Unstructured{}, Machine: "m"}}, MetalData: []*unstructured.Unstructured{data("other", "no card eno7")}}
	if got, _ := c.lacks(machine); got != "" {
		t.Errorf("another machine's error gives %q", got)
	}
	c.MetalData = append(c.MetalData, data("m", "no card ens9"))
	if got, starved := c.lacks(machine); !strings.HasSuffix(got, ": no card ens9") || starved {
		t.Errorf("got %q, starved: %t", got, starved)
	}
}
