package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// helmGroup is in the Ref of a release of Helm's, which is no object of Kubernetes.
const helmGroup = "helm.sh"

// keeperOf returns what keeps the list of the objects that an installer has made: a Kustomization itself,
// or a HelmRelease's release in Helm. Whoever writes to it next deletes the objects that it does not have.
func (c *contents) keeperOf(o Located) (keeper Ref, is bool) {
	if o.Ref().GroupKind() != helmReleaseKind {
		return o.Ref(), o.Ref().GroupKind() == kustomizationKind
	}
	target := helmTargetOf(o.Unstructured)
	remote := cmp.Or(remoteOf(c.release, o.Unstructured), o.Remote)
	return Ref{Group: helmGroup, Kind: "Helm release", Namespace: target.storage, Name: target.name, Remote: remote}, true
}

// keepersOf returns those that a unit writes to, starting with its own Kustomization.
func (c *contents) keepersOf(unit string) (keepers []Ref) {
	for _, o := range slices.Concat([]Located{{Unstructured: c.kustomizations[unit]}}, c.objects[unit]) {
		if keeper, is := c.keeperOf(o); is {
			keepers = append(keepers, keeper)
		}
	}
	return keepers
}

// writers returns the units that write to each keeper, once for each time that they do.
func (c *contents) writers() map[Ref][]string {
	writers := map[Ref][]string{}
	for _, unit := range slices.Sorted(maps.Keys(c.kustomizations)) {
		for _, keeper := range c.keepersOf(unit) {
			writers[keeper] = append(writers[keeper], unit)
		}
	}
	return writers
}

// refuseContested blocks a unit that shares a Helm release or a Kustomization. writers are those of its own cluster.
func (r *remover) refuseContested(u release.Unit, writers map[Ref][]string) {
	for _, keeper := range r.next.keepersOf(u.Name) {
		var all []string
		for _, unit := range writers[keeper] {
			all = append(all, "unit "+unit)
		}
		if r.site != nil {
			for _, w := range r.site(keeper).writers {
				if w.namespace != r.next.release.Namespace {
					all = append(all, w.by)
				}
			}
		}
		if len(all) > 1 {
			r.editOf(u).refuseShared(keeper, all)
		}
	}
}

// refuseTwoContents blocks a Secret to which two units give different contents.
func (r *remover) refuseTwoContents(secret Located) {
	ref, differs := secret.Ref(), func(other *unstructured.Unstructured) bool {
		return other != nil && !maps.Equal(dataOf(other), dataOf(secret.Unstructured))
	}
	var own string
	var others []string
	for _, h := range r.next.held[ref] {
		if h.object == secret.Unstructured {
			own = h.unit
		} else if differs(h.object) {
			others = append(others, "unit "+h.unit)
		}
	}
	if r.site != nil && !r.generated(secret) {
		if held := r.site(ref); held.Namespace != r.next.release.Namespace && differs(held.Variables) {
			others = append(others, held.By)
		}
	}
	if len(others) > 0 {
		e := r.editOf(release.Unit{Name: own})
		e.refused = append(e.refused, refusal{code: "contested", message: fmt.Sprintf(
			"%s is also written by %s, with another content, and one of the two would be lost: give one of them another name", ref, Names(others))})
	}
}

func (e *UnitEdit) refuseShared(keeper Ref, writers []string) {
	contested := refusal{code: "contested", message: fmt.Sprintf(
		"%s is written by %s, and each would delete what the other has installed: give one of them another name", keeper, Names(writers))}
	if !slices.Contains(e.refused, contested) {
		e.refused = append(e.refused, contested)
	}
}

// RefuseContested blocks a unit of another program's that starts to share a Helm release or a Kustomization.
// was is nil for a new unit. all builds every unit by name, and is only called for one that has a new installer.
func (r *Removal) RefuseContested(unit string, was, will *Built, all func() map[string]*Built) {
	for _, keeper := range will.keepers() {
		if slices.Contains(was.keepers(), keeper) {
			continue
		}
		var writers []string
		for name, other := range all() {
			if slices.Contains(other.keepers(), keeper) {
				writers = append(writers, "unit "+name)
			}
		}
		if slices.Sort(writers); len(writers) > 1 {
			r.Edited[unit] = cmp.Or(r.Edited[unit], &UnitEdit{})
			r.Edited[unit].refuseShared(keeper, writers)
		}
	}
}

func (b *Built) keepers() []Ref {
	if b == nil {
		return nil
	}
	return b.contents().keepersOf(b.Kustomization.GetName())
}
