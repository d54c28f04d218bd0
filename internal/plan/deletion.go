package plan

import "slices"

// Deletion says what deleting a workload cluster does beyond itself and its namespace: what its units
// take from the management cluster, what they must leave there, and what blocks that. removal is what
// an empty release would remove.
func Deletion(cluster, management *After, removal Removal, locked []string) Cluster {
	p := &planner{Fleet: &Fleet{opts: Options{Locked: locked}, management: management}, after: cluster}
	return p.prunedByFlux(removal, Delete, func(_ string, o Pruned) bool { return o.Remote != "" || o.Namespace != cluster.Namespace })
}

// Pruning says what Flux removes when some of a management cluster's units get a new release, and no unit is deleted.
func Pruning(management *After, units []string, removal Removal, locked []string) Cluster {
	p := &planner{Fleet: &Fleet{opts: Options{Locked: locked}, management: management}, after: management}
	return p.prunedByFlux(removal, Update, func(unit string, _ Pruned) bool { return slices.Contains(units, unit) })
}

// prunedByFlux plans the part of a removal that counts. The Secrets that coppice applies itself stay as they are.
func (p *planner) prunedByFlux(removal Removal, action Action, counts func(unit string, o Pruned) bool) Cluster {
	p.before, p.out = &Before{}, Cluster{Name: p.after.Name, Namespace: p.after.Namespace}
	for _, name := range removal.units() {
		u := Unit{
			Name: name, Action: action,
			Pruned: slices.DeleteFunc(slices.Clone(removal.Pruned[name]), func(o Pruned) bool { return o.Direct || !counts(name, o) }),
			Kept:   slices.DeleteFunc(slices.Clone(removal.Kept[name]), func(o Kept) bool { return o.How == Disown }),
		}
		if len(u.Pruned)+len(u.Kept) > 0 {
			p.out.Units = append(p.out.Units, u)
		}
	}
	p.removals()
	return p.out
}
