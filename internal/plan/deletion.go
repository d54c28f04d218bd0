package plan

import "slices"

// Deletion says what deleting a workload cluster does beyond itself and its namespace: what its units
// take from the management cluster, what they must leave there, and what blocks that. removal is what
// an empty release would remove.
func Deletion(cluster, management *After, removal Removal, locked []string) Cluster {
	p := &planner{Fleet: &Fleet{opts: Options{Locked: locked}, management: management}, before: &Before{}, after: cluster}
	p.out = Cluster{Name: cluster.Name, Namespace: cluster.Namespace}
	for _, name := range removal.units() {
		// A deletion leaves the Secrets that coppice applied elsewhere as they are.
		u := Unit{
			Name: name, Action: Delete,
			Pruned: slices.DeleteFunc(slices.Clone(removal.Pruned[name]), func(o Pruned) bool { return o.Direct || o.Remote == "" && o.Namespace == cluster.Namespace }),
			Kept:   slices.DeleteFunc(slices.Clone(removal.Kept[name]), func(o Kept) bool { return o.How == Disown }),
		}
		if len(u.Pruned)+len(u.Kept) > 0 {
			p.out.Units = append(p.out.Units, u)
		}
	}
	p.removals()
	return p.out
}
