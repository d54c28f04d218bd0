package plan

import (
	"slices"

	"coppice.dev/coppice/internal/rollout"
)

// Mend is a fault in the machines that an earlier coppice made, and that only new machines are free of.
type Mend struct {
	// Reason says what changes and why, to follow "because".
	Reason string
	// Applies reports whether a machine has the fault, from what it was made from and what the same values give now.
	Applies func(made, now rollout.Fields) bool
}

// mends returns the reasons for which outdated machines would go even if no value had been edited.
func (p *planner) mends(after *rollout.Pool, outdated []rollout.Machine) (reasons []string) {
	if !p.before.Live {
		return nil
	}
	objects := slices.Concat(p.before.Objects, p.before.OldTemplates)
	for _, m := range outdated {
		unedited := p.unedited(after, m)
		if unedited == nil || !m.MadeFrom(objects) {
			continue
		}
		made, now := after.Origin(m, objects), unedited.Content()
		for _, mend := range p.after.Mends {
			if !slices.Contains(reasons, mend.Reason) && mend.Applies(made, now) {
				reasons = append(reasons, mend.Reason)
			}
		}
	}
	slices.Sort(reasons)
	return reasons
}

// unedited returns the pool as this coppice renders the values that a machine was made from, or nil if they lack it.
func (p *planner) unedited(after *rollout.Pool, m rollout.Machine) *rollout.Pool {
	if len(p.before.History) == 0 {
		return after
	}
	e, all := p.experiment(p.madeAt(m), nil)
	// The history has the earlier coppice's defaults. A salt that it lacks stays out, so that the Secrets' names show that.
	defaults := slices.DeleteFunc(all, func(i int) bool { return !e.changes[i].Where().BuiltIn() || e.changes[i].After.HasSecret() })
	return rollout.Find(e.try(defaults).pools, after.Name)
}
