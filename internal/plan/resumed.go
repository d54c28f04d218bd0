package plan

import (
	"slices"

	"coppice.dev/coppice/internal/release"
)

// doubtResumed judges the units that a suspension has held back, and no longer does. The old side's
// edits of them never arrived, so an offline plan does not know what they start from.
func (p *planner) doubtResumed() {
	if p.before.Live {
		return
	}
	was, will := heldBack(p.before.Units), heldBack(p.after.Units)
	var resumed []string
	for _, u := range p.after.Units {
		if was[u.Name] && !will[u.Name] {
			resumed = append(resumed, u.Name)
		}
	}
	if len(resumed) > 0 {
		p.out.AddLimits(Limit{Code: "content-unread", MayHideChange: true,
			Message: "a suspension no longer holds these units back, so Flux carries out every edit that was made meanwhile: " + Names(resumed)})
	}
	if slices.Contains(resumed, release.ClusterUnit) {
		for i := range p.out.Pools {
			p.out.Pools[i].uncertain(p.out.Pools[i].staying(), "a suspension has held the unit cluster back, so the machines may not have its present values yet")
		}
	}
}

// heldBack returns the units that are suspended, and those that wait for one.
func heldBack(units []Content) map[string]bool {
	dependents, held := map[string][]*Content{}, map[string]bool{}
	var queue []*Content
	for i := range units {
		k := units[i].kustomization()
		if k == nil {
			continue
		}
		if release.At(k.Object, "spec", "suspend") == true {
			queue = append(queue, &units[i])
		}
		for _, dependency := range release.Maps(k.Object, "spec", "dependsOn") {
			name := release.Text(dependency, "name")
			dependents[name] = append(dependents[name], &units[i])
		}
	}
	for i := 0; i < len(queue); i++ {
		if u := queue[i]; !held[u.Name] {
			held[u.Name] = true
			queue = append(queue, dependents[u.kustomization().GetName()]...)
		}
	}
	return held
}
