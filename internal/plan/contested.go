package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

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
		contested := refusal{code: "contested", message: fmt.Sprintf(
			"%s is written by %s, and each would delete what the other has installed: give one of them another name", keeper, Names(all))}
		if len(all) > 1 && !slices.Contains(r.editOf(u).refused, contested) {
			r.editOf(u).refused = append(r.editOf(u).refused, contested)
		}
	}
}
