package guard

import (
	"cmp"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch"
)

// Holds says which machines of a cluster's pools the guard holds, if it is on.
func Holds(c *watch.Cluster, pools watch.Pools) (holds []rollout.Hold) {
	for _, p := range pools {
		holds = append(holds, holdsOf(c, p, slices.DeleteFunc(removals(c, p), func(r removal) bool { return !r.held() }))...)
	}
	return holds
}

func (r removal) held() bool { return protected(r.Machine) && !hasConsent(r, Delete, time.Now()) }

// holdsOf groups some of a pool's removals by their cause.
func holdsOf(c *watch.Cluster, p watch.Pool, held []removal) (holds []rollout.Hold) {
	slices.SortFunc(held, func(a, b removal) int { return cmp.Compare(a.Name, b.Name) })
	for _, r := range held {
		i := slices.IndexFunc(holds, func(h rollout.Hold) bool { return h.Cause == r.cause })
		if i < 0 {
			i, holds = len(holds), append(holds, rollout.Hold{Pool: p.Name, WantedBy: ownerOf(c, p), Cause: r.cause, Outdated: r.outdated, SetBack: r.cause == setBack})
		}
		holds[i].Machines = append(holds[i].Machines, r.Name)
	}
	if i := slices.IndexFunc(holds, func(h rollout.Hold) bool { return h.Outdated }); i >= 0 {
		holds[i].Surge = surge(p)
	}
	return holds
}

func ownerOf(c *watch.Cluster, p watch.Pool) string {
	if p.Deployment != nil {
		return "MachineDeployment " + p.Deployment.Namespace + "/" + p.Deployment.Name
	}
	ref := c.Object.Spec.ControlPlaneRef
	return ref.Kind + " " + c.Object.Namespace + "/" + ref.Name
}

// surge names the machines that a rollout has added beyond the pool's size: the newest, as far as they differ from the oldest.
func surge(p watch.Pool) (names []string) {
	members := slices.DeleteFunc(slices.Clone(p.Members), func(m watch.Member) bool { return m.DeletionTimestamp != nil })
	slices.SortFunc(members, func(a, b watch.Member) int { return byAge(a.Machine, b.Machine) })
	for _, m := range members[min(p.Desired, len(members)):] {
		if m.Leaving != members[0].Leaving {
			names = append(names, m.Name)
		}
	}
	return names
}

func byAge(a, b *clusterv1.Machine) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}
