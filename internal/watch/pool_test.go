package watch

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// settled returns a cluster at rest, with one control-plane machine and one worker.
func settled(t *testing.T) *Cluster {
	t.Helper()
	machine := func(owner types.UID, labels map[string]string) clusterv1.Machine {
		return clusterv1.Machine{
			ObjectMeta: metav1.ObjectMeta{Labels: labels, OwnerReferences: []metav1.OwnerReference{{UID: owner, Controller: new(true)}}},
			Spec:       clusterv1.MachineSpec{Version: "v1.34.0"},
			Status: clusterv1.MachineStatus{
				NodeRef:    clusterv1.MachineNodeReference{Name: "node"},
				Conditions: []metav1.Condition{{Type: clusterv1.MachineAvailableCondition, Status: metav1.ConditionTrue}},
			},
		}
	}
	return &Cluster{
		ControlPlane: object(t, `
metadata: {uid: cp, generation: 1}
spec: {replicas: 1, version: v1.34.0}
status: {observedGeneration: 1, replicas: 1, upToDateReplicas: 1}`),
		Deployments: []clusterv1.MachineDeployment{{
			ObjectMeta: metav1.ObjectMeta{Name: "md0", Generation: 1},
			Status:     clusterv1.MachineDeploymentStatus{ObservedGeneration: 1, Replicas: new(int32(1)), AvailableReplicas: new(int32(1))},
		}},
		Sets:     []clusterv1.MachineSet{{ObjectMeta: metav1.ObjectMeta{UID: "set"}}},
		Machines: []clusterv1.Machine{machine("cp", nil), machine("set", map[string]string{clusterv1.MachineDeploymentNameLabel: "md0"})},
	}
}

func TestPoolsAwaited(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*Cluster)
		want   string
	}{
		"at rest": {func(*Cluster) {}, ""},
		"control plane not yet observed": {
			func(c *Cluster) { c.ControlPlane.SetGeneration(2) },
			"pool control-plane (2 of 2 machines ready)",
		},
		"old machine still being deleted": {
			func(c *Cluster) {
				old := *c.Machines[0].DeepCopy()
				old.DeletionTimestamp = new(metav1.Now())
				c.Machines = append(c.Machines, old)
			},
			"pool control-plane (2 of 2 machines ready, 1 old to go)",
		},
		"new template, with counts from the old one": {
			func(c *Cluster) { c.Deployments[0].Spec.Template.Spec.InfrastructureRef.Name = "new" },
			"pool md0 (1 of 2 machines ready, 1 old to go)",
		},
		"new template, replaced only on deletion": {
			func(c *Cluster) {
				c.Deployments[0].Spec.Template.Spec.InfrastructureRef.Name = "new"
				c.Deployments[0].Spec.Rollout.Strategy.Type = clusterv1.OnDeleteMachineDeploymentStrategyType
			},
			"",
		},
		"a machine that is read before its set": {func(c *Cluster) { c.Sets = nil }, "pool md0 (2 of 2 machines ready)"},
		"status dropped by a move": {
			func(c *Cluster) {
				c.Machines[0].Status, c.Machines[1].Status = clusterv1.MachineStatus{}, clusterv1.MachineStatus{}
			},
			"pools control-plane, md0 (0 of 2 machines ready)",
		},
	} {
		c := settled(t)
		tc.change(c)
		if got := c.Pools().Awaited(); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestPaused(t *testing.T) {
	c := settled(t)
	if got := c.Paused(); got != "" {
		t.Errorf("got %q for a running cluster", got)
	}
	c.Deployments[0].Annotations = map[string]string{clusterv1.PausedAnnotation: ""}
	if got := c.Paused(); got != "MachineDeployment /md0" {
		t.Errorf("got %q", got)
	}
}
