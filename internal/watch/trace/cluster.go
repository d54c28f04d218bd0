package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/event"
)

// Machine is a machine of a followed cluster.
type Machine struct {
	Version        string
	Infrastructure Ref
}

// progress is what has happened to a cluster since it was last at rest.
type progress struct {
	// pools are those that have had a machine come or go.
	pools map[string]bool
	// joined are the machines that have been ready. One that flaps is not counted again.
	joined map[string]bool
	// veterans were there before their pool began to roll. A controller marks them outdated one at a time.
	veterans map[string]bool
	// focus is what its line named last.
	focus Ref
}

func (g *graph) visitCluster(n *node) {
	c, controlPlane, hosts := g.assemble(n)
	pools := c.Pools()
	owners := []*Object{controlPlane}
	for _, md := range c.Deployments {
		owners = append(owners, g.nodes[Ref{machineDeployment, md.Namespace, md.Name}].Object)
	}
	if controlPlane != nil {
		markOutdated(&pools[0], controlPlane)
	}
	if !c.Object.Spec.ControlPlaneRef.IsDefined() {
		pools, owners = pools[1:], owners[1:]
	}
	for i, p := range pools {
		if owners[i] == nil {
			ref := c.Object.Spec.ControlPlaneRef
			absent := Ref{ref.GroupKind(), n.Namespace, ref.Name}
			if g.nodes[absent] == nil {
				n.holds = append(n.holds, g.add(&Object{Ref: absent, id: absent.String()}, state{event.Missing, "", "does not exist"}))
			}
			continue
		}
		pool := g.add(owners[i], poolState(owners[i], p))
		n.holds = append(n.holds, pool)
		for _, m := range p.Members {
			pool.holds = append(pool.holds, g.visitMachine(m, hosts))
			infrastructure := m.Spec.InfrastructureRef
			g.machines = append(g.machines, Machine{m.Spec.Version, Ref{infrastructure.GroupKind(), m.Namespace, infrastructure.Name}})
		}
		if g.opts.Guarded && n.unread == nil {
			g.showHolds(pool, guard.Holds(c, watch.Pools{p}))
		}
		if g.opts.Removal {
			p.Ready, p.Desired = 0, len(p.Members)
		}
		g.pools.Ready, g.pools.Total = g.pools.Ready+min(p.Ready, p.Desired), g.pools.Total+p.Desired
	}

	switch status := c.Object.Status.Conditions; {
	case pausedAt(&c.Object) || ptr.Deref(c.Object.Spec.Paused, false):
		n.state = state{phase: event.Paused}
	case n.deleting:
		n.state = state{phase: event.Deleting}
	case meta.IsStatusConditionFalse(status, clusterv1.InfrastructureReadyCondition):
		n.state = firstFalse(event.Working, status, clusterv1.InfrastructureReadyCondition)
	case slices.ContainsFunc(n.holds, func(pool *node) bool { return pool.phase != event.Ready }):
		n.state = state{event.Working, "", pools.Machines()}
	case n.own.phase != event.Ready:
		n.state = n.own
	default:
		n.state = state{phase: event.Ready}
		delete(g.rollouts, n.Ref)
	}
	// Until its machines and their sets are read, every pool seems to roll, and the count would remember that.
	if n.unread != nil {
		return
	}
	// A cluster at rest is counted too, to know its machines when they begin to go.
	counted := g.count(n.Ref, pools)
	if n.phase == event.Ready {
		clear(g.rollouts[n.Ref].pools)
	} else if !n.deleting {
		n.progress = counted
	}
}

// showHolds has a pool and its machines say that the guard holds them, which no condition does.
func (g *graph) showHolds(pool *node, holds []rollout.Hold) {
	var sentences []string
	for _, hold := range holds {
		sentences = append(sentences, hold.String())
		for _, name := range hold.Machines {
			g.nodes[Ref{machine, pool.Namespace, name}].state = state{event.Pending, event.HeldReason, "the guard holds it, for want of consent"}
		}
	}
	if len(holds) > 0 && pool.phase != event.Paused {
		pool.state = state{event.Working, event.HeldReason, strings.Join(append(sentences, rollout.HoldAdvice), ". ")}
	}
	g.held = append(g.held, holds...)
}

// clusterState tells whether a Cluster's spec has reached its pools. With a topology, they may not even exist before.
func clusterState(u *unstructured.Unstructured, conditions []metav1.Condition) state {
	unseen := state{event.Working, "", "Cluster API has not reconciled it yet"}
	if observed := int64(watch.Number(u, "status", "observedGeneration")); observed != 0 && observed != u.GetGeneration() {
		return unseen
	}
	switch c := meta.FindStatusCondition(conditions, clusterv1.ClusterTopologyReconciledCondition); {
	case watch.Part(u, "spec", "topology").Object == nil:
	case c == nil || !watch.Current(u, *c):
		return unseen
	case c.Status != metav1.ConditionTrue:
		return state{event.Working, c.Reason, unbulleted(c.Message)}
	}
	return state{phase: event.Ready}
}

// assemble gathers a cluster's parts. If one cannot be read, neither can the cluster.
func (g *graph) assemble(n *node) (c *watch.Cluster, controlPlane *Object, hosts []*Object) {
	list := func(kind schema.GroupKind) []*Object {
		objects, err := g.objects.List(kind, n.Namespace)
		n.unread = cmp.Or(n.unread, err)
		return slices.DeleteFunc(objects, func(o *Object) bool { return o.clusterName != n.Name })
	}
	c = &watch.Cluster{Object: *n.cluster}
	if ref := c.Object.Spec.ControlPlaneRef; ref.IsDefined() {
		o, err := g.objects.Get(ref.GroupKind(), n.Namespace, ref.Name)
		if n.unread = cmp.Or(n.unread, err); o != nil && o.whole != nil {
			controlPlane, c.ControlPlane = o, o.whole
		}
	}
	for _, o := range list(machineDeployment) {
		g.add(o, o.own)
		c.Deployments = append(c.Deployments, *o.deployment)
	}
	for _, o := range list(machineSet) {
		c.Sets = append(c.Sets, *o.set)
	}
	machines := list(machine)
	slices.SortStableFunc(machines, func(a, b *Object) int {
		return a.machine.CreationTimestamp.Compare(b.machine.CreationTimestamp.Time)
	})
	for _, o := range machines {
		g.add(o, o.own)
		c.Machines = append(c.Machines, *o.machine)
	}
	if !slices.ContainsFunc(c.Machines, func(m clusterv1.Machine) bool { return m.Spec.InfrastructureRef.Kind == "Metal3Machine" }) {
		return c, controlPlane, nil
	}
	// Hosts and claims only explain a machine, so it does not matter if they cannot be read.
	hosts, err := g.objects.List(host, n.Namespace)
	c.HostsUnknown = err != nil
	for _, o := range hosts {
		h, _ := watch.AsHost(o.whole)
		c.Hosts = append(c.Hosts, h)
	}
	if slices.ContainsFunc(c.Machines, watch.AwaitsHost) {
		metalMachines, _ := g.objects.List(metalMachine, n.Namespace)
		for _, o := range metalMachines {
			c.MetalMachines = append(c.MetalMachines, o.whole)
		}
		data, _ := g.objects.List(watch.MetalDataKind.GroupKind(), n.Namespace)
		for _, o := range data {
			c.MetalData = append(c.MetalData, o.whole)
		}
		claims, _ := g.objects.List(addressClaim, n.Namespace)
		for _, o := range claims {
			c.Claims = append(c.Claims, *o.whole)
		}
	}
	return c, controlPlane, hosts
}

// markOutdated is for a control plane that only counts its updated machines, and does not say which they are: the newest.
func markOutdated(p *watch.Pool, controlPlane *Object) {
	status := watch.Part(controlPlane.whole, "status")
	// upToDateReplicas only counts the machines' conditions, and RKE2 gives its first machine none until that has started.
	if _, counted := status.Object["upToDateReplicas"]; counted || slices.ContainsFunc(p.Members, func(m watch.Member) bool {
		return meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineUpToDateCondition) != nil
	}) {
		return
	}
	outdated := min(watch.Number(status, "replicas"), len(p.Members)) - watch.Number(status, "updatedReplicas")
	for i := range p.Members {
		if m := &p.Members[i]; p.Leaving < outdated && !m.Leaving {
			if m.Ready {
				p.Ready--
			}
			m.Leaving, m.Ready = true, false
			p.Leaving++
		}
	}
}

func pausedAt(o metav1.Object) bool {
	_, paused := o.GetAnnotations()[clusterv1.PausedAnnotation]
	return paused
}

func poolState(o *Object, p watch.Pool) state {
	md := o.deployment
	switch {
	case md != nil && (pausedAt(md) || ptr.Deref(md.Spec.Paused, false)), md == nil && pausedAt(o.whole):
		return state{phase: event.Paused}
	case o.deleting:
		return state{phase: event.Deleting}
	case p.Settled:
		return state{phase: event.Ready}
	case md == nil && len(p.Members) == 0 && watch.Part(o.whole, "spec", "machineTemplate").Object == nil && watch.Part(o.whole, "spec", "infrastructureRef").Object == nil:
		// A hosted control plane has no machines.
		return o.own
	}
	return state{event.Working, "", watch.Pools{p}.Machines()}
}

func (g *graph) visitMachine(m watch.Member, hosts []*Object) *node {
	n := g.nodes[Ref{machine, m.Namespace, m.Name}]
	conditions := m.Status.Conditions
	switch {
	case n.deleting:
		n.state = firstFalse(event.Deleting, conditions, "DrainingSucceeded", "VolumeDetachSucceeded", "PreDrainDeleteHookSucceeded", "PreTerminateDeleteHookSucceeded")
		if c := meta.FindStatusCondition(conditions, clusterv1.MachineDeletingCondition); c != nil && c.Status == metav1.ConditionTrue {
			n.state = state{event.Deleting, c.Reason, unbulleted(c.Message)}
		}
	case n.own.phase == event.Failing:
	case m.Ready:
		n.state = state{phase: event.Ready}
		return n
	case m.Leaving && m.Status.NodeRef.IsDefined():
		n.state = state{event.Pending, "", "outdated, and not replaced yet"}
		return n
	case m.Lacks != "":
		n.state = state{event.Working, "", m.Lacks}
	case m.Spec.Bootstrap.DataSecretName == nil:
		n.state = firstFalse(event.Pending, conditions, clusterv1.MachineBootstrapConfigReadyCondition, "BootstrapReady")
		n.message = cmp.Or(n.message, "no bootstrap data yet")
	default:
		n.state = firstFalse(event.Working, conditions, clusterv1.InfrastructureReadyCondition, clusterv1.MachineNodeReadyCondition,
			clusterv1.MachineNodeHealthyCondition, clusterv1.ReadyCondition, clusterv1.MachineAvailableCondition)
		n.message = cmp.Or(n.message, strings.ToLower(m.Status.Phase))
	}
	for _, o := range hosts {
		if h, _ := watch.AsHost(o.whole); h.Machine == m.Spec.InfrastructureRef.Name && o.own.phase != event.Ready {
			held := g.add(o, o.own)
			held.parent, n.holds = n, append(n.holds, held)
		}
	}
	return n
}

// firstFalse gives the words of the first of some conditions that is there and not true.
func firstFalse(phase event.Phase, conditions []metav1.Condition, types ...string) state {
	for _, conditionType := range types {
		if c := meta.FindStatusCondition(conditions, conditionType); c != nil && c.Status != metav1.ConditionTrue {
			if c.Reason == clusterv1.MachineNodeInspectionFailedReason && strings.HasPrefix(c.Message, "Waiting for") {
				// That is Cluster API's reason for a Node that is not due yet. Nothing has failed.
				return state{phase, "", unbulleted(c.Message)}
			}
			return state{phase, c.Reason, unbulleted(c.Message)}
		}
	}
	return state{phase: phase}
}

// unbulleted joins the bullets of one of Cluster API's messages.
func unbulleted(message string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(message), func(word string) bool { return word == "*" }), " ")
}

// count says which machine of how many is being made or replaced, or returns "" when none is.
func (g *graph) count(cluster Ref, pools watch.Pools) string {
	r := g.rollouts[cluster]
	if r == nil {
		r = &progress{pools: map[string]bool{}, joined: map[string]bool{}, veterans: map[string]bool{}}
		g.rollouts[cluster] = r
	}
	done, total := 0, 0
	for _, p := range pools {
		r.pools[p.Name] = r.pools[p.Name] || len(p.Members) != p.Desired || p.Leaving > 0 ||
			slices.ContainsFunc(p.Members, func(m watch.Member) bool { return !m.Status.NodeRef.IsDefined() })
		joined := 0
		for _, m := range p.Members {
			r.veterans[m.Name] = r.veterans[m.Name] || !r.pools[p.Name]
			r.joined[m.Name] = !m.Leaving && (m.Ready || r.joined[m.Name])
			if r.joined[m.Name] && (p.Leaving == 0 || !r.veterans[m.Name]) {
				joined++
			}
		}
		if r.pools[p.Name] {
			// A machine is replaced once its successor is ready and it has gone, in either order.
			done, total = done+max(0, min(joined, p.Desired-p.Leaving)), total+p.Desired
		}
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf("machine %d of %d", min(done+1, total), total)
}
