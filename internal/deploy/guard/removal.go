package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/watch"
)

// remediateReason starts the reason of a health check that has only obeyed the annotation remediate-machine, in either API version.
const remediateReason = "HasRemediate"

const setBack = "an edit that has been set back left a MachineSet scaled down"

// removal is a machine that its controller wants gone. A refusal shows only in
// the controller's log, so this is worked out from the objects.
type removal struct {
	*clusterv1.Machine
	cause string
	// outdated is set if the cause is the pool's spec. due is set once the controller tries to delete the machine.
	outdated, due bool
}

// removals returns the machines of a pool that are wanted gone and are not yet being deleted.
// It returns none while the pool's controller has not seen its spec.
func removals(c *watch.Cluster, p watch.Pool) []removal {
	var found []removal
	switch {
	case c.Object.DeletionTimestamp != nil:
		found = wantAll(p, "the Cluster is being deleted")
	case p.Deployment != nil && p.Deployment.DeletionTimestamp != nil:
		found = wantAll(p, "the pool is being deleted")
	case !p.Observed:
		return nil
	case p.Deployment == nil:
		found = controlPlaneRemovals(p)
	default:
		found = workerRemovals(c, p)
	}
	for _, m := range staying(p) {
		if failedCheck(m) && !unhealthy(m) && !slices.ContainsFunc(found, func(r removal) bool { return r.Machine == m }) {
			found = append(found, removal{Machine: m, cause: "of the annotation " + clusterv1.RemediateMachineAnnotation, due: true})
		}
	}
	return found
}

// staying returns a pool's machines that are not being deleted.
func staying(p watch.Pool) (machines []*clusterv1.Machine) {
	for _, m := range p.Members {
		if m.DeletionTimestamp == nil {
			machines = append(machines, m.Machine)
		}
	}
	return machines
}

func wantAll(p watch.Pool, cause string) (found []removal) {
	for _, m := range staying(p) {
		found = append(found, removal{Machine: m, cause: cause, due: true})
	}
	return found
}

func controlPlaneRemovals(p watch.Pool) (found []removal) {
	var current []*clusterv1.Machine
	for _, m := range p.Members {
		switch {
		case m.DeletionTimestamp != nil:
		case m.Leaving:
			cause := "its spec has changed"
			if c := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineUpToDateCondition); c != nil && c.Message != "" {
				cause += " (" + strings.ReplaceAll(strings.TrimPrefix(c.Message, "* "), "\n* ", "; ") + ")"
			}
			found = append(found, removal{Machine: m.Machine, cause: cause, outdated: true, due: true})
		default:
			current = append(current, m.Machine)
		}
	}
	for _, m := range firstOfControlPlane(current, len(current)-p.Desired, byAge) {
		found = append(found, removal{Machine: m, cause: shrinks(p), due: true})
	}
	return found
}

func shrinks(p watch.Pool) string { return fmt.Sprintf("its replicas are down to %d", p.Desired) }

func workerRemovals(c *watch.Cluster, p watch.Pool) (found []removal) {
	kept := keptSet(c, p.Deployment)
	rolls := p.Deployment.Spec.Rollout.Strategy.Type != clusterv1.OnDeleteMachineDeploymentStrategyType
	for i := range c.Sets {
		set := &c.Sets[i]
		machines := machinesOf(set, p)
		slices.SortFunc(machines, deletionOrder(set.Spec.Deletion.Order))
		excess := len(machines) - int(ptr.Deref(set.Spec.Replicas, 0))
		for j, m := range machines {
			r := removal{Machine: m, outdated: rolls && set != kept, due: j < excess}
			switch fields := watch.SetDifferences(p.Deployment, set); {
			case r.outdated && len(fields) > 0:
				r.cause = "of a change to its " + strings.Join(fields, ", ")
			case r.outdated:
				r.cause = "it keeps another MachineSet with the same template"
			case !r.due:
				continue
			case set == kept && len(machines) <= p.Desired:
				r.cause = setBack
			default:
				r.cause = shrinks(p)
			}
			found = append(found, r)
		}
	}
	return found
}

func machinesOf(set *clusterv1.MachineSet, p watch.Pool) []*clusterv1.Machine {
	return slices.DeleteFunc(staying(p), func(m *clusterv1.Machine) bool { return !metav1.IsControlledBy(m, set) })
}

// keptSet returns the MachineSet that a deployment scales up: of those that match it, the largest and then the oldest. It may be nil.
func keptSet(c *watch.Cluster, md *clusterv1.MachineDeployment) (kept *clusterv1.MachineSet) {
	for i := range c.Sets {
		set := &c.Sets[i]
		if !metav1.IsControlledBy(set, md) || len(watch.SetDifferences(md, set)) > 0 {
			continue
		}
		if kept == nil || cmp.Or(cmp.Compare(ptr.Deref(kept.Spec.Replicas, 0), ptr.Deref(set.Spec.Replicas, 0)),
			set.CreationTimestamp.Compare(kept.CreationTimestamp.Time), cmp.Compare(set.Name, kept.Name)) < 0 {
			kept = set
		}
	}
	return kept
}

// deletionOrder is a MachineSet's: chosen machines, then sick ones, then by its setting, then by name.
func deletionOrder(order clusterv1.MachineSetDeletionOrder) func(a, b *clusterv1.Machine) int {
	return func(a, b *clusterv1.Machine) int {
		age := 0
		switch order {
		case clusterv1.OldestMachineSetDeletionOrder:
			age = a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
		case clusterv1.NewestMachineSetDeletionOrder:
			age = b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
		}
		if urgency(a) > 0 {
			age = 0
		}
		return cmp.Or(cmp.Compare(urgency(b), urgency(a)), age, cmp.Compare(a.Name, b.Name))
	}
}

func urgency(m *clusterv1.Machine) int {
	switch {
	case isChosen(m):
		return 2
	case !m.Status.NodeRef.IsDefined() || failedCheck(m) || meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineNodeHealthyCondition):
		return 1
	}
	return 0
}

// firstOfControlPlane returns the n machines that a smaller control plane drops:
// chosen ones, then sick ones, then those of the fullest failure domain, in an order. Its own is by age.
func firstOfControlPlane(machines []*clusterv1.Machine, n int, order func(a, b *clusterv1.Machine) int) (dropped []*clusterv1.Machine) {
	machines = slices.Clone(machines)
	for range min(n, len(machines)) {
		inDomain := map[string]int{}
		for _, m := range machines {
			inDomain[m.Spec.FailureDomain]++
		}
		next := slices.MinFunc(machines, func(a, b *clusterv1.Machine) int {
			return cmp.Or(cmp.Compare(urgency(b), urgency(a)), cmp.Compare(inDomain[b.Spec.FailureDomain], inDomain[a.Spec.FailureDomain]),
				order(a, b))
		})
		dropped, machines = append(dropped, next), slices.DeleteFunc(machines, func(m *clusterv1.Machine) bool { return m == next })
	}
	return dropped
}

func failedCheck(m *clusterv1.Machine) bool {
	return meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
}

// unhealthy reports whether a machine has failed a health check by its own state.
func unhealthy(m *clusterv1.Machine) bool {
	return failedCheck(m) && !strings.HasPrefix(meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition).Reason, remediateReason)
}

// protected reports whether a controller needs consent to delete a machine. It is the deletion policy's rule.
func protected(m *clusterv1.Machine) bool {
	return m.DeletionTimestamp == nil && m.Spec.ProviderID != "" && !unhealthy(m) &&
		!slices.ContainsFunc(m.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == canonicalKind })
}
