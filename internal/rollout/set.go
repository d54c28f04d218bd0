package rollout

import (
	"cmp"
	"slices"
)

// set is the MachineSet of a live worker.
type set struct {
	name     string
	replicas int32
}

// Superseded sorts the machines that match their deployment. It keeps one
// MachineSet, the largest and then the oldest, and empties any other, however
// alike. Two are alike when a rollout by date is withdrawn halfway.
func Superseded(matching []Machine) (kept, going []Machine) {
	if len(matching) == 0 {
		return nil, nil
	}
	chosen := slices.MinFunc(matching, func(a, b Machine) int {
		return cmp.Or(cmp.Compare(b.set.replicas, a.set.replicas), a.Created.Compare(b.Created), cmp.Compare(a.set.name, b.set.name))
	})
	for _, m := range matching {
		if m.set == chosen.set {
			kept = append(kept, m)
		} else {
			going = append(going, m)
		}
	}
	return kept, going
}
