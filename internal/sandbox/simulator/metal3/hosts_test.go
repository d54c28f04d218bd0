package metal3

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/baremetal"
)

func TestChoose(t *testing.T) {
	host := func(name string, change func(*baremetal.Host)) *baremetal.Host {
		h := &baremetal.Host{Unstructured: simulator.Object(baremetal.HostKind())}
		h.SetName(name)
		h.SetLabels(map[string]string{"role": "worker"})
		h.Status.Provisioning.State = baremetal.Available
		change(h)
		return h
	}
	label := func(key, value string) func(*baremetal.Host) {
		return func(h *baremetal.Host) { h.SetLabels(map[string]string{"role": "worker", key: value}) }
	}
	machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{clusterv1.MachineDeploymentNameLabel: "pool"}}}
	machine.Spec.FailureDomain = "east"
	selector := hostSelector{MatchLabels: map[string]string{"role": "worker"}}

	hosts := []*baremetal.Host{
		host("other role", func(h *baremetal.Host) { h.SetLabels(nil) }),
		host("claimed", func(h *baremetal.Host) { h.Spec.ConsumerRef.Name = "other" }),
		host("registering", func(h *baremetal.Host) { h.Status.Provisioning.State = "registering" }),
		host("in error", func(h *baremetal.Host) { h.Status.ErrorMessage = "no BMC" }),
		host("paused", func(h *baremetal.Host) { h.SetAnnotations(map[string]string{baremetal.PausedAnnotation: ""}) }),
		host("kept for another", label(reuseLabel, "md-other")),
	}
	if got, err := choose(hosts, machine, selector); err == nil {
		t.Fatalf("chose %s", got.GetName())
	}
	for _, better := range []*baremetal.Host{host("free", label(domainLabel, "west")), host("near", label(domainLabel, "east")), host("kept", label(reuseLabel, "md-pool"))} {
		hosts = append(hosts, better)
		if got, err := choose(hosts, machine, selector); got != better {
			t.Errorf("did not choose %s: %v", better.GetName(), err)
		}
	}
}

func TestReuseNeedsTheOldTemplate(t *testing.T) {
	type fields = simulator.Fields
	set := simulator.Object(clusterv1.GroupVersion.WithKind("MachineSet"))
	set.SetName("set")
	set.Object["spec"] = fields{"template": fields{"spec": fields{"infrastructureRef": fields{"name": "old"}}}}
	template := simulator.Object(group().WithKind("Metal3MachineTemplate"))
	template.SetName("old")
	template.Object["spec"] = fields{"nodeReuse": true}
	machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, set.GroupVersionKind())}}}

	p := &provider{client: fake.NewClientBuilder().WithObjects(set, template).Build()}
	if !p.reuses(t.Context(), machine) {
		t.Error("the host is not kept")
	}
	if err := p.client.Delete(t.Context(), template); err != nil || p.reuses(t.Context(), machine) {
		t.Errorf("the host is kept without its template: %v", err)
	}
}
