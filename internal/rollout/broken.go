package rollout

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// healthConditions are those that a control plane provider wants true of every machine before it adds or removes another.
var healthConditions = []string{
	"EtcdMemberHealthy", "EtcdPodHealthy", "AgentHealthy", "APIServerPodHealthy", "ControllerManagerPodHealthy", "SchedulerPodHealthy",
}

// Trouble says why a control plane would wait for a machine, or returns "" if it is healthy.
func Trouble(m *clusterv1.Machine) string {
	if !m.Status.NodeRef.IsDefined() {
		return "has not joined"
	}
	if !meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineNodeReadyCondition) {
		return "has no ready Node"
	}
	for _, c := range m.Status.Conditions {
		if c.Status != metav1.ConditionTrue && slices.Contains(healthConditions, c.Type) {
			return "fails the check " + c.Type
		}
	}
	return ""
}

// Way is how a broken machine leaves its control plane.
type Way int

// The ways to remove a broken machine.
const (
	// Deleted is for a Machine whose deletion also takes it out of etcd, or that is no member.
	Deleted Way = iota
	// Chosen is for a member that only its controller can take out. It is marked as the next to go.
	Chosen
)

// ErrNeedsRoom says that the controller would add a machine before it removes the broken one, and so does neither.
var ErrNeedsRoom = errors.New("only Canonical's controller can take it out of the datastore, and that first wants to add a machine")

// WayOut says how a broken machine can leave a control plane, or why it must stay.
// machines are all of the control plane's, and live is its object with its status.
func (p *Pool) WayOut(broken *clusterv1.Machine, machines []*clusterv1.Machine, live *unstructured.Unstructured) (Way, error) {
	members, healthy := Quorum(broken, machines)
	switch {
	case members == 0 && !broken.Status.NodeRef.IsDefined() && neverStarted(live):
		return Deleted, nil
	case members == 0:
		return Deleted, errors.New("it holds the only copy of etcd")
	case 2*healthy <= members:
		return Deleted, fmt.Errorf("only %d of the other %d members are healthy, which is no quorum for etcd", healthy, members)
	case p.Owner.GetKind() != ck8sKind || !broken.Status.NodeRef.IsDefined():
		return Deleted, nil
	case healthy < members:
		return Chosen, errors.New("only Canonical's controller can take it out of the datastore, and that waits for the other members to be healthy")
	}
	if surge, _ := p.Pace(); len(machines) < p.Replicas+surge {
		return Chosen, ErrNeedsRoom
	}
	return Chosen, nil
}

// Quorum counts the machines beside one that have joined, and those of them that are healthy and stay.
func Quorum(without *clusterv1.Machine, machines []*clusterv1.Machine) (members, healthy int) {
	for _, m := range machines {
		if m.Name == without.Name || !m.Status.NodeRef.IsDefined() {
			continue
		}
		members++
		if m.DeletionTimestamp == nil && Trouble(m) == "" {
			healthy++
		}
	}
	return members, healthy
}

// neverStarted reports whether a control plane's controller has looked at it, and found no API server yet.
// An object that was just moved or restored has no status at all.
func neverStarted(controlPlane *unstructured.Unstructured) bool {
	initialized := Field(controlPlane, "status.initialization.controlPlaneInitialized") == true || Field(controlPlane, "status.initialized") == true
	return Field(controlPlane, "status.conditions") != nil && !initialized
}
