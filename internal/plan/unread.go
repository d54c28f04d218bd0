package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// Unread is a chart, a third party's source or an operator's object that may take along what an offline plan cannot list.
type Unread struct {
	Ref
	// Edit says what changes in it. It is empty if all that it has made goes.
	Edit string
	// Likely is set when that is no mere doubt, and data may well be among it.
	Likely bool
}

// markUnread records that an offline plan cannot tell what goes with an object.
func (r *remover) markUnread(unit string, unread Unread) {
	if r.offline() && !slices.ContainsFunc(r.out.Unread[unit], func(known Unread) bool { return known.Ref == unread.Ref }) {
		r.out.Unread[unit] = append(r.out.Unread[unit], unread)
	}
}

// limitUnread says of which units the plan knows only a part.
func (p *planner) limitUnread() {
	for _, unit := range slices.Sorted(maps.Keys(p.before.Unread)) {
		var removed []string
		for _, o := range p.before.Unread[unit] {
			if o.Edit == "" {
				removed = append(removed, o.String())
				continue
			}
			p.out.AddLimits(Limit{Code: "content-unread", MayHideChange: true, Message: fmt.Sprintf(
				"unit %s may lose a part of what %s holds or has made, since %s. That is not read, and may hold data", unit, o.Ref, o.Edit)})
		}
		if len(removed) > 0 {
			p.out.AddLimits(Limit{Code: "content-unread", MayHideChange: true, Message: fmt.Sprintf(
				"unit %s loses what %s has made. That is not read, and may hold data", unit, Names(removed))})
		}
	}
}

// markResumed records an object whose suspension ends. Flux then carries out every edit that was made meanwhile.
func (r *remover) markResumed(unit string, was Located, will *unstructured.Unstructured) {
	if release.At(was.Object, "spec", "suspend") == true && release.At(will.Object, "spec", "suspend") != true {
		r.markUnread(unit, Unread{Ref: was.Ref(), Edit: "it was suspended, and may still have what an earlier change dropped"})
	}
}

// markUnignored records the objects with data of a unit whose rules for the fields that Flux leaves alone change.
func (r *remover) markUnignored(unit string, was Located, will *unstructured.Unstructured) {
	if len(release.Maps(was.Object, "spec", "ignore")) == 0 || !specDiffers(was.Unstructured, will, "ignore") {
		return
	}
	for _, o := range r.next.objects[unit] {
		if editMayLose(o) {
			r.markUnread(unit, Unread{Ref: o.Ref(), Edit: "Flux may now set back fields that it has ignored"})
		}
	}
}

// markRerouted records a unit that gets another kubeconfig, unless both are known. They may lead to the same cluster.
func (r *remover) markRerouted(unit string, was Located, will *unstructured.Unstructured) {
	own := r.next.release
	from, to := remoteOf(own, was.Unstructured), remoteOf(own, will)
	isKnown := func(remote string) bool { return remote == "" || remote == Described(own.Namespace, own.Cluster) }
	if from != to && (!isKnown(from) || !isKnown(to)) {
		r.markUnread(unit, Unread{Ref: was.Ref(), Edit: "it gets another kubeconfig, which may lead to the same cluster"})
	}
}

// isFrozen reports whether Flux applies no edit of an object. It prunes by the marks of the live one, which may then be any.
func isFrozen(o *unstructured.Unstructured) bool {
	return Ignored(o) || Marked(o, "ssa", kustomizev1.IfNotPresentValue)
}

// editMayLose reports whether an edit of an object that no plan has seen may cost data.
func editMayLose(o Located) bool {
	return MayHoldData(o.Unstructured) || isOperators(o.Ref()) || dropsClaims(o.Unstructured)
}

// markThawed records an object that Flux starts to edit again.
func (r *remover) markThawed(unit string, was Located) {
	if isFrozen(was.Unstructured) && editMayLose(was) {
		r.markUnread(unit, Unread{Ref: was.Ref(), Edit: "Flux has left it alone, and now applies every edit that was made meanwhile"})
	}
}

// markScaled records an edit of an autoscaler whose StatefulSet deletes the claims of the replicas that it loses.
func (r *remover) markScaled(unit string, will Located) {
	name := release.Text(will.Object, "spec", "scaleTargetRef", "name")
	if name == "" || !r.offline() {
		return
	}
	ref := Ref{Group: statefulSetKind.Group, Kind: statefulSetKind.Kind, Namespace: will.GetNamespace(), Name: name, Remote: will.Remote}
	if set, was := r.next.find(ref), r.state.(assumed).object(will.Ref()); set != nil && dropsClaims(set) && (was == nil || specDiffers(was, will.Unstructured)) {
		r.markUnread(unit, Unread{Ref: ref, Edit: "it has whenScaled: Delete, and " + will.Ref().String() + " may shrink it"})
	}
}

// markForced records an edit under force that is not known to be refused. Flux deletes an object for any edit that is invalid.
func (r *remover) markForced(unit string, was Located, will *unstructured.Unstructured) {
	if r.offline() && (MayHoldData(was.Unstructured) || isOperators(was.Ref())) && !rollout.Equal(validated(was.Unstructured), validated(will)) {
		r.markUnread(unit, Unread{Ref: was.Ref(), Edit: "it has force, so Flux deletes it if the API server refuses its edit"})
	}
}

// markTakenOver records an object that is new to the site, and whose apply could lose data. A chart or a controller may have made it already.
func (r *remover) markTakenOver(u release.Unit, will Located) {
	kind := will.Ref().GroupKind()
	replaces := forced(u, will.Unstructured) && kind != namespaceKind && PrunedOf("", will.Ref()).Grave
	if replaces || kind == crdKind || kind == volumeKind || dropsClaims(will.Unstructured) || len(will.GetOwnerReferences()) > 0 {
		r.markUnread(u.Name, Unread{Ref: will.Ref(), Edit: "it may exist already, and is then written over"})
	}
}

// validated returns what the API server checks of an object: all but a chart's values.
func validated(o *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(o.Object)
	if RefOf(o).GroupKind() == helmReleaseKind {
		spec := maps.Clone(release.Map(fields, "spec"))
		delete(spec, "values")
		fields["spec"] = spec
	}
	return fields
}

// MayHoldData reports whether data may go with an object.
func MayHoldData(o *unstructured.Unstructured) bool {
	ref := RefOf(o)
	return PrunedOf("", ref).Grave || isInstaller(ref) || asksForVolumes(o) || deletesClaims(o)
}

// doubt asks for consent to those of an owner's objects that hold data, and that an edit may delete.
func (r *remover) doubt(ctx context.Context, unit string, owner Located, edit string, chosen func(Ref) bool) error {
	entries, err := r.inventory(owner, owner.Unstructured)
	if err != nil {
		return err
	}
	for _, ref := range entries {
		if !PrunedOf("", ref).Grave || r.gone[ref] || !chosen(ref) {
			continue
		}
		o, err := r.state.Find(ctx, ref)
		if err != nil {
			return err
		}
		if o != nil && r.state.Owns(owner, o) {
			r.mayLose(unit, ref, fmt.Sprintf("%s may drop it, since %s", owner.Ref(), edit))
		}
	}
	return nil
}

// mayLose asks for consent to an object that may go.
func (r *remover) mayLose(unit string, ref Ref, why string) {
	r.out.Pruned[unit] = append(r.out.Pruned[unit], Pruned{Ref: ref, Grave: true, Uncertain: true, Loss: why})
}
