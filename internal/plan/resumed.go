package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// doubtResumed judges the units that a suspension has held back, and no longer does. The old side's
// edits of them never arrived, so an offline plan does not know what they start from.
func (p *planner) doubtResumed() {
	if p.before.Live {
		return
	}
	was, will := heldBack(p.before.Units, p.oldHolds), heldBack(p.after.Units, p.newHolds)
	var resumed []string
	// Flux prunes all that a removed unit has, whatever it waits for.
	for _, u := range p.before.Units {
		if slices.ContainsFunc(was[u.Name], func(by string) bool { return !slices.Contains(will[u.Name], by) }) {
			resumed = append(resumed, u.Name)
		}
	}
	if len(resumed) > 0 {
		p.out.AddLimits(Limit{Code: "content-unread", MayHideChange: true,
			Message: "a suspension no longer holds these units back, so Flux carries out every edit that was made meanwhile: " + Names(resumed)})
	}
	p.limitShorterWaits()
	p.limitShorterDrains()
	p.limitMovedImages()
	if slices.Contains(resumed, release.ClusterUnit) {
		for i := range p.out.Pools {
			p.out.Pools[i].uncertain(p.out.Pools[i].Staying(), "a suspension has held the unit cluster back, so the machines may not have its present values yet")
		}
	}
}

// limitShorterWaits names the units that stop waiting for something. Only a cluster can say whether that was ever ready.
func (p *planner) limitShorterWaits() {
	var units []string
	for _, u := range p.before.Units {
		if next := FindUnit(p.after.Units, u.Name); next != nil && u.kustomization() != nil && next.kustomization() != nil {
			stay := waitsOf(next.kustomization())
			if slices.ContainsFunc(waitsOf(u.kustomization()), func(wait string) bool { return !slices.Contains(stay, wait) }) {
				units = append(units, u.Name)
			}
		}
	}
	if len(units) > 0 {
		p.out.AddLimits(Limit{Code: "wait-ends", MayHideChange: true,
			Message: "these units stop waiting for something. If that has held earlier edits back, Flux now carries them out: " + Names(units)})
	}
}

// waitsOf identifies each thing that a Kustomization waits for, before it is applied or before it is ready.
func waitsOf(k *unstructured.Unstructured) (waits []string) {
	for _, key := range []string{"dependsOn", "healthChecks"} {
		for _, entry := range release.Maps(k.Object, "spec", key) {
			waits = append(waits, release.Hash(entry))
		}
	}
	if release.At(k.Object, "spec", "wait") == true {
		waits = append(waits, "wait")
	}
	// A new expression takes the place of Flux's own check.
	return append(waits, release.Hash(release.At(k.Object, "spec", "healthCheckExprs")))
}

// holders has, for each unit that is held back, the Kustomizations that are suspended or may be, as NAMESPACE/NAME and the expressions on the way.
type holders map[string][]string

// heldBack finds the units that are suspended, and those that wait for one. elsewhere returns
// what holds back a Kustomization that is none of them.
func heldBack(units []Content, elsewhere func(namespace, name string) []string) holders {
	type hold struct {
		unit *Content
		by   string
	}
	dependents, held := map[string][]hold{}, holders{}
	var queue []hold
	own := map[string]bool{}
	for _, u := range units {
		if k := u.kustomization(); k != nil {
			own[k.GetName()] = true
		}
	}
	for i := range units {
		k := units[i].kustomization()
		if k == nil {
			continue
		}
		if release.At(k.Object, "spec", "suspend") == true {
			queue = append(queue, hold{&units[i], k.GetNamespace() + "/" + k.GetName()})
		}
		for _, dependency := range release.Maps(k.Object, "spec", "dependsOn") {
			namespace, name := cmp.Or(release.Text(dependency, "namespace"), k.GetNamespace()), release.Text(dependency, "name")
			// An expression takes the place of Flux's own check, so a hold under another one may be none.
			var suffix string
			if expression := release.Text(dependency, "readyExpr"); expression != "" {
				suffix = " unless " + release.Hash(expression)
			}
			if namespace == k.GetNamespace() && own[name] {
				dependents[name] = append(dependents[name], hold{&units[i], suffix})
				continue
			}
			for _, by := range elsewhere(namespace, name) {
				queue = append(queue, hold{&units[i], by + suffix})
			}
		}
	}
	for i := 0; i < len(queue); i++ {
		if h := queue[i]; !slices.Contains(held[h.unit.Name], h.by) {
			held[h.unit.Name] = append(held[h.unit.Name], h.by)
			for _, dependent := range dependents[h.unit.kustomization().GetName()] {
				// It is added once, so that a cycle ends.
				if !strings.Contains(h.by, dependent.by) {
					dependent.by = h.by + dependent.by
				} else {
					dependent.by = h.by
				}
				queue = append(queue, dependent)
			}
		}
	}
	return held
}

// holdsOf returns what holds the units of a management cluster back. Any other Kustomization is not at hand, and may be suspended.
func holdsOf(management string, units []Content) func(namespace, name string) []string {
	unknown := func(namespace, name string) []string { return []string{namespace + "/" + name} }
	held := heldBack(units, unknown)
	return func(namespace, name string) []string {
		if namespace == management && FindUnit(units, name) != nil {
			return held[name]
		}
		return unknown(namespace, name)
	}
}
