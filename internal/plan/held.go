package plan

import (
	"slices"

	"coppice.dev/coppice/internal/rollout"
)

func (p *planner) isHeld(machine string) bool {
	return slices.ContainsFunc(p.before.Held, func(h rollout.Hold) bool { return slices.Contains(h.Machines, machine) })
}

// hasSetToRestore reports whether apply has a MachineSet of a pool to scale up again, which is a change though no object of the release differs.
func (p *planner) hasSetToRestore(pool string) bool {
	return slices.ContainsFunc(p.before.Held, func(h rollout.Hold) bool { return h.Pool == pool && h.SetBack })
}

// outdatedByController adds the machines of a control plane that only its controller finds outdated, as
// after a provider's upgrade. The guard holds them, and no later apply would name them otherwise.
func (p *planner) outdatedByController(v *verdict, before, after *rollout.Pool) (reasons []string) {
	if after.Name != rollout.ControlPlane || !before.Recipe().Same(after.Recipe()) {
		return nil
	}
	for _, hold := range p.before.Held {
		if hold.Pool != after.Name || !hold.Outdated {
			continue
		}
		var current []rollout.Machine
		for _, m := range v.current {
			if slices.Contains(hold.Machines, m.Name) {
				v.outdated = append(v.outdated, m)
			} else {
				current = append(current, m)
			}
		}
		if len(current) < len(v.current) {
			reasons = append(reasons, "no value explains it, but "+hold.WantedBy+" reports that "+hold.Cause)
		}
		v.current = current
	}
	return reasons
}

// surplus says why a pool loses machines that have no successor to come, or returns "".
func surplus(after *rollout.Pool, v verdict) string {
	if len(v.outdated) == 0 || len(v.current) < after.Replicas || after.Replicas == 0 {
		return ""
	}
	return "pool " + after.Name + " has all the machines that the site asks for, so none takes the place of " + listFields(names(v.outdated)) +
		". A rollout that was held or taken back leaves such a surge machine"
}
