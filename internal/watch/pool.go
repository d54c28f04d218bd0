package watch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// Pool is the state of a control plane or a machine deployment.
type Pool struct {
	Name string
	// Deployment is nil for the control plane.
	Deployment *clusterv1.MachineDeployment
	// Observed is set once its controller has seen its spec.
	Observed bool
	Desired  int
	// Ready counts the machines that are up to date, have a node and are available.
	Ready int
	// Leaving counts the machines that are outdated or being deleted.
	Leaving int
	// Settled is set once the pool has just the machines that its spec asks for, all ready.
	Settled bool
	// Stuck says what one of its machines lacks, if that is known: a host, an address or an image.
	Stuck   string
	Members []Member
}

// Member is a machine of a pool.
type Member struct {
	*clusterv1.Machine
	// Leaving and Ready are as the pool counts them.
	Leaving, Ready bool
	// Lacks is as the pool's Stuck.
	Lacks string
	// Starved is set when that is a host or an address, which another machine may be holding.
	Starved bool
}

// Pools is the state of several pools.
type Pools []Pool

// Pools returns the control plane, then the machine deployments.
func (c *Cluster) Pools() Pools {
	pools := Pools{c.controlPlanePool()}
	for i := range c.Deployments {
		pools = append(pools, c.deploymentPool(&c.Deployments[i]))
	}
	return pools
}

// PoolName returns the name of a machine deployment's pool.
func PoolName(md metav1.Object) string {
	return cmp.Or(md.GetLabels()[release.PoolLabel], md.GetName())
}

// Awaited names the pools that have not settled, or returns "".
func (ps Pools) Awaited() string {
	var names []string
	for _, p := range ps {
		if !p.Settled {
			names = append(names, p.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s)", Plural("pool", names), ps.Machines())
}

// Machines says how many machines are ready, out of how many, and which pools are stuck.
func (ps Pools) Machines() string {
	var ready, desired, leaving int
	for _, p := range ps {
		ready, desired, leaving = ready+min(p.Ready, p.Desired), desired+p.Desired, leaving+p.Leaving
	}
	s := fmt.Sprintf("%d of %d machines ready", ready, desired)
	if leaving > 0 {
		s += fmt.Sprintf(", %d old to go", leaving)
	}
	for _, p := range ps {
		if p.Stuck != "" {
			s += fmt.Sprintf("; %s %s", p.Name, p.Stuck)
		}
	}
	return s
}

// Plural names things of one kind: "unit a", or "units a, b".
func Plural(noun string, names []string) string {
	if len(names) > 1 {
		noun += "s"
	}
	return noun + " " + strings.Join(names, ", ")
}

func (c *Cluster) controlPlanePool() Pool {
	p, cp := Pool{Name: release.ControlPlanePool}, c.ControlPlane
	if cp == nil {
		return p
	}
	p.Desired = Number(cp, "spec", "replicas")
	// A reconciliation that fails, as when a deletion is refused, updates the conditions and not status.observedGeneration.
	p.Observed = observed(cp) || Condition(cp, clusterv1.RollingOutCondition).ObservedGeneration == cp.GetGeneration()
	version := Text(cp, "spec", "version")
	exact := p.count(c,
		func(m *clusterv1.Machine) bool { return metav1.IsControlledBy(m, cp) },
		func(m *clusterv1.Machine) bool {
			return !rollout.SameVersion(cp.GetKind(), m.Spec.Version, version) ||
				meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineUpToDateCondition)
		})
	// Providers of the v1beta1 contract call it updatedReplicas.
	upToDate := max(Number(cp, "status", "upToDateReplicas"), Number(cp, "status", "updatedReplicas"))
	p.Settled = exact && observed(cp) && upToDate == p.Desired && Number(cp, "status", "replicas") == p.Desired &&
		Condition(cp, clusterv1.RollingOutCondition).Status != metav1.ConditionTrue
	return p
}

// deploymentPool judges machines by their MachineSet. A deployment's own
// counts are sums of its sets' status, so they can describe the previous
// template even when its observed generation is current.
func (c *Cluster) deploymentPool(md *clusterv1.MachineDeployment) Pool {
	p := Pool{Name: PoolName(md), Deployment: md, Observed: md.Status.ObservedGeneration == md.Generation, Desired: int(ptr.Deref(md.Spec.Replicas, 1))}
	// With OnDelete, outdated machines stay until someone deletes them.
	rolls := md.Spec.Rollout.Strategy.Type != clusterv1.OnDeleteMachineDeploymentStrategyType
	// A machine can be read before its set is. That does not make it old.
	setUnread := false
	exact := p.count(c,
		func(m *clusterv1.Machine) bool { return m.Labels[clusterv1.MachineDeploymentNameLabel] == md.Name },
		func(m *clusterv1.Machine) bool {
			i := slices.IndexFunc(c.Sets, func(set clusterv1.MachineSet) bool { return metav1.IsControlledBy(m, &set) })
			setUnread = setUnread || rolls && i < 0
			return rolls && i >= 0 && len(SetDifferences(md, &c.Sets[i])) > 0
		})
	p.Settled = exact && !setUnread && p.Observed &&
		int(ptr.Deref(md.Status.Replicas, 0)) == p.Desired && int(ptr.Deref(md.Status.AvailableReplicas, 0)) == p.Desired &&
		(!rolls || !meta.IsStatusConditionTrue(md.Status.Conditions, clusterv1.RollingOutCondition))
	return p
}

// count tallies a pool's machines, and reports whether they are just the desired number, all ready.
func (p *Pool) count(c *Cluster, member, outdated func(*clusterv1.Machine) bool) bool {
	for i := range c.Machines {
		m := Member{Machine: &c.Machines[i]}
		if !member(m.Machine) {
			continue
		}
		m.Lacks, m.Starved = c.lacks(m.Machine)
		p.Stuck = cmp.Or(p.Stuck, m.Lacks)
		switch {
		case m.DeletionTimestamp != nil || outdated(m.Machine):
			m.Leaving = true
			p.Leaving++
		case m.Status.NodeRef.IsDefined() && meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineAvailableCondition):
			m.Ready = true
			p.Ready++
		}
		p.Members = append(p.Members, m)
	}
	return len(p.Members) == p.Desired && p.Ready == p.Desired
}

// SetDifferences returns the fields of a deployment for which it replaces the machines of one of its sets.
func SetDifferences(md *clusterv1.MachineDeployment, set *clusterv1.MachineSet) []string {
	return rollout.SetDifferences(md, set, time.Now())
}
