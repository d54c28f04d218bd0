package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/rogpeppe/go-internal/diff"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
	"coppice.dev/coppice/internal/yamltext"
)

func (p *planner) units() {
	for _, after := range p.after.Units {
		if before := FindUnit(p.before.Units, after.Name); before == nil {
			p.unit(after.Name, Create, Content{}, after)
		} else {
			p.unit(after.Name, Update, *before, after)
		}
	}
	for _, before := range p.before.Units {
		if FindUnit(p.after.Units, before.Name) == nil {
			p.unit(before.Name, Delete, before, Content{})
		}
	}
	// An interrupted apply may have removed a unit, and not yet its Secrets.
	for _, name := range p.before.units() {
		if FindUnit(p.before.Units, name) == nil && FindUnit(p.after.Units, name) == nil {
			p.unit(name, Delete, Content{}, Content{})
		}
	}
}

func (p *planner) unit(name string, action Action, from, to Content) {
	u, before, after := Unit{Name: name, Action: action}, from.Objects, to.Objects
	if len(before) > 0 && len(after) > 0 && RefOf(before[0]) == RefOf(after[0]) {
		// An object on another cluster may have the name of the unit's own Kustomization.
		if p.differs(before[0], after[0]) {
			u.Objects = append(u.Objects, p.object(RefOf(after[0]), Update, before[0], after[0]))
		}
		before, after = before[1:], after[1:]
	}
	old := byRef(before)
	for _, o := range after {
		ref := RefOf(o)
		switch was := old[ref]; {
		case was == nil:
			u.Objects = append(u.Objects, p.object(ref, Create, nil, o))
		case !p.before.Live && from.remote[ref] != to.remote[ref]:
			left, reached := ref, ref
			left.Remote, reached.Remote = from.remote[ref], to.remote[ref]
			u.Objects = append(u.Objects, p.object(reached, Create, nil, o), p.object(left, Delete, was, nil))
		case p.differs(was, o):
			u.Objects = append(u.Objects, p.object(ref, Update, was, o))
		}
		delete(old, ref)
	}
	for _, o := range before {
		if ref := RefOf(o); old[ref] != nil {
			u.Objects = append(u.Objects, p.object(ref, Delete, o, nil))
		}
	}
	u.Pruned, u.Kept = slices.Clone(p.before.Pruned[name]), p.before.Kept[name]
	slices.SortFunc(u.Pruned, func(a, b Pruned) int {
		return cmp.Or(cmp.Compare(b.gravity(), a.gravity()), cmp.Compare(a.String(), b.String()))
	})
	idle := p.after.Idle[name]
	unfinished := !idle && slices.Contains(p.before.Unfinished, name)
	if len(u.Objects)+len(u.Pruned)+len(u.Kept) == 0 && !unfinished {
		if p.before.Live || !isOwn(to.kustomization()) || slices.EqualFunc(before, after, func(a, b *unstructured.Unstructured) bool { return RefOf(a) == RefOf(b) }) {
			return
		}
		p.note("unit %s has the same objects in another order, so the cluster gets a new release", name)
	}
	p.out.Units = append(p.out.Units, u)
	if idle {
		p.note("unit %s is suspended in the values, or depends on one that is: its objects stay as they are until that ends", name)
	} else if unfinished {
		p.note("an earlier apply is unfinished, and Flux carries on with it until the next one. This plan starts from the objects as they are now")
	}
}

func (p *planner) object(ref Ref, action Action, before, after *unstructured.Unstructured) Object {
	o := Object{Ref: ref, Action: action}
	if p.opts.Diff {
		will := p.printable(after, before)
		o.Diff = string(diff.Diff("before", asYAML(p.hideMoved(p.printable(before, nil), will)), "after", asYAML(will)))
		// Its first three lines only name the sides.
		_, o.Diff, _ = strings.Cut(o.Diff, "+++ after\n")
	}
	return o
}

// printable returns an object with no secret in it. A Secret's keys that differ from earlier are marked.
func (p *planner) printable(o, earlier *unstructured.Unstructured) any {
	if o == nil {
		return nil
	}
	masked := release.Masked(o)
	fields := essence(masked)
	if !p.before.Live {
		metadata := release.Map(fields, "metadata")
		for _, key := range []string{"ownerReferences", "finalizers"} {
			if list := release.At(masked.Object, "metadata", key); list != nil {
				metadata[key] = list
			}
		}
	}
	if data, ok := fields["data"].(map[string]any); ok && earlier != nil && o.GetKind() == "Secret" {
		of := func(side *unstructured.Unstructured) rollout.Fields {
			return rollout.Fields{}.Add("", side.Object["data"])
		}
		for _, path := range of(o).Diff(of(earlier)) {
			if key := path[1:]; data[key] != nil {
				data[key] = values.Hidden + ", changed"
			}
		}
	}
	return fields
}

func asYAML(fields any) []byte {
	if fields == nil {
		return nil
	}
	text, _ := yamltext.Marshal(fields) // it was JSON a moment ago
	return text
}

func same(a, b *unstructured.Unstructured) bool {
	return rollout.Equal(a.Object, b.Object) || rollout.Equal(essence(a), essence(b))
}

// differs reports whether applying an object changes it. Offline, no controller has noted anything on it, so all of it counts.
func (p *planner) differs(was, will *unstructured.Unstructured) bool {
	if !p.before.Live {
		return !rollout.Equal(was.Object, will.Object)
	}
	return !same(was, will) || getsRequest(was, will)
}

// getsRequest reports whether the values change a live object's annotation that asks Flux for a reconciliation.
// On a unit's Kustomization, and where the values have none, that annotation is not theirs.
func getsRequest(was, will *unstructured.Unstructured) bool {
	from, to := was.GetAnnotations()[fluxmeta.ReconcileRequestAnnotation], will.GetAnnotations()[fluxmeta.ReconcileRequestAnnotation]
	return from != to && will.GetLabels()[release.UnitLabel] == "" && to != ""
}

// essence returns what an object says, without what controllers and the API server note on it.
func essence(o *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(o.Object)
	delete(fields, "status")
	own, _ := o.Object["metadata"].(map[string]any)
	metadata := map[string]any{"name": own["name"]}
	for _, key := range []string{"labels", "annotations"} {
		entries, _ := own[key].(map[string]any)
		entries = maps.Clone(entries)
		delete(entries, fluxmeta.ReconcileRequestAnnotation)
		delete(entries, corev1.LastAppliedConfigAnnotation)
		delete(entries, release.ConsentAnnotation)
		if len(entries) > 0 {
			metadata[key] = entries
		}
	}
	fields["metadata"] = metadata
	return fields
}
