package plan

import (
	"errors"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/rollout"
)

// brokenMachines tells of the machines that a control plane waits for. No provider
// adds or removes another meanwhile, so apply removes first those that are to go anyway.
func (p *planner) brokenMachines(out *Pool, before, after *rollout.Pool) {
	if out.Name != rollout.ControlPlane || out.Replace+out.Delete+out.Create == 0 {
		return
	}
	var machines []*clusterv1.Machine
	for _, m := range p.before.Machines {
		if m.Pool == out.Name && m.Object != nil {
			machines = append(machines, m.Object)
		}
	}
	for _, m := range slices.Clone(machines) {
		trouble := rollout.Trouble(m)
		if trouble == "" || m.DeletionTimestamp != nil {
			continue
		}
		named := slices.Contains(out.Machines, m.Name)
		if !named && len(out.Machines) >= out.Replace+out.Delete {
			p.note("machine %s %s, and the control plane will wait for it: this change does not replace it", m.Name, trouble)
			continue
		}
		switch _, err := after.WayOut(m, machines, before.Owner); {
		case errors.Is(err, rollout.ErrNeedsRoom) && after.Replicas >= 3 && len(machines) >= after.Replicas:
			p.block("broken-machine", p.where("cluster.control_plane.rolloutStrategy"),
				"machine %s %s, and the control plane would wait for it: %v. Repair it, or set cluster.control_plane.rolloutStrategy.rollingUpdate.maxSurge to 0 for this change", m.Name, trouble, err)
		case err != nil:
			p.note("machine %s %s, and the control plane will wait until you repair it. apply cannot remove it: %v", m.Name, trouble, err)
		default:
			p.note("machine %s %s, and the control plane waits for it, so apply removes it first", m.Name, trouble)
			machines = slices.DeleteFunc(machines, func(other *clusterv1.Machine) bool { return other == m })
			// A control plane that shrinks could have dropped any.
			out.Machines = slices.Compact(slices.Sorted(slices.Values(append(out.Machines, m.Name))))
		}
	}
}
