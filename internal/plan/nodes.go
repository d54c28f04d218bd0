package plan

import (
	"fmt"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/rollout"
)

// nodesUnread is the code of the limit of a plan that takes machines away, and has not seen what is on their nodes.
const nodesUnread = "nodes-unread"

// Nodes is what a live cluster has on its nodes that a machine's removal destroys, or waits for.
type Nodes struct {
	Volumes []NodeVolume
	// Pods are those that no drain can evict.
	Pods []BlockedPod
}

// departure is a live machine that goes, or may.
type departure struct {
	rollout.Machine
	// certain is false if Cluster API chooses among the pool's machines, or the plan cannot tell.
	certain bool
}

// departures returns the machines that the plan takes away, or may, by the name of their Node.
func (p *planner) departures() map[string]departure {
	going := map[string]departure{}
	for _, pool := range p.out.Pools {
		machines := p.machines(pool.Name)
		for _, m := range machines {
			if !pool.Disrupts() || m.Object == nil || !m.Object.Status.NodeRef.IsDefined() {
				continue
			}
			certain := slices.Contains(pool.Machines, m.Name) || pool.Replace+pool.Delete >= len(machines)
			if certain || pool.Unnamed() > 0 || slices.Contains(pool.Rolling, m.Name) {
				going[m.Object.Status.NodeRef.Name] = departure{Machine: m, certain: certain}
			}
		}
	}
	return going
}

// checkNodes names the volumes that go with machines, and blocks a drain that could never end.
func (p *planner) checkNodes() {
	if !p.out.Disrupts() {
		return
	}
	if p.before.ReadNodes == nil {
		checks := "disruption budgets"
		if kindOf(p.before.Objects, metalTemplateKind) != nil {
			checks += " and the hosts' cards, disks and addresses"
		}
		p.out.AddLimits(Limit{Code: nodesUnread, Message: "volumes may be lost with the machines, as local-path's are. Only a live plan names them, and checks " + checks})
		return
	}
	going := p.departures()
	if len(going) == 0 {
		return
	}
	nodes, err := p.before.ReadNodes()
	if err != nil {
		p.out.AddLimits(Limit{Code: nodesUnread, MayHideChange: true, Message: fmt.Sprintf(
			"volumes may be lost with the machines, as local-path's are, and a disruption budget may stop a drain. The cluster cannot be read: %v", err)})
		return
	}
	p.lostVolumes(nodes.Volumes, going)
	p.budgetBlockers(nodes.Pods, going)
}

// certificates returns when the live control plane's certificates end, or nil.
func (p *planner) certificates() *rollout.Expiry {
	var machines []*clusterv1.Machine
	for _, m := range p.before.Machines {
		if m.Object != nil {
			machines = append(machines, m.Object)
		}
	}
	return rollout.FirstExpiry(machines)
}

func (c Cluster) nodesUnread() bool {
	return slices.ContainsFunc(c.Limits, func(l Limit) bool { return l.Code == nodesUnread })
}
