package rollout

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestAMachinesVersionIsComparedAsItsControllerDoes(t *testing.T) {
	for _, tc := range []struct {
		kind, machine, wanted string
		outdated              bool
	}{
		{rke2Kind, "v1.33.10+rke2r2", "v1.33.10+rke2r2", false},
		{rke2Kind, "v1.33.10", "v1.33.10+rke2r2", true},
		{rke2Kind, "1.33.10+rke2r2", "v1.33.10+rke2r2", true},
		{kubeadmKind, "v1.33.10", "v1.33.10+build.1", true},
		{ck8sKind, "v1.33.10", "1.33.10", false},
	} {
		owner := &unstructured.Unstructured{Object: map[string]any{"kind": tc.kind, "spec": map[string]any{"version": tc.wanted}}}
		machine := ControlPlaneMachineOf(&clusterv1.Machine{Spec: clusterv1.MachineSpec{Version: tc.machine}}, nil, nil)
		if fields, _ := newPool(owner).Outdated(machine, time.Time{}); slices.Contains(fields, tc.kind+".spec.version") != tc.outdated {
			t.Errorf("%+v: outdated for %v", tc, fields)
		}
	}
}

func TestASetIsJudgedByThePlansRule(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	owner := &clusterv1.MachineSet{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-time.Hour))}}
	owner.Spec.Template.Spec.InfrastructureRef.Name = "old"
	md := &clusterv1.MachineDeployment{Spec: clusterv1.MachineDeploymentSpec{Template: owner.Spec.Template}}
	md.Spec.Rollout.After = metav1.NewTime(now.Add(time.Minute))
	if fields := SetDifferences(md, owner, now); len(fields) > 0 {
		t.Errorf("a set that matches differs in %v", fields)
	}
	md.Spec.Template.Spec.InfrastructureRef.Name, md.Spec.Template.Spec.Bootstrap.ConfigRef.Name = "new", "new"
	if got, want := SetDifferences(md, owner, now.Add(time.Hour)), []string{"infrastructureRef", "rollout.after", "bootstrap.configRef"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
