package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// variablesAfter returns a source of variables that the release does not hold, as it is once the whole site is applied.
func (r *remover) variablesAfter(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	if r.site != nil {
		if held := r.site(ref); held.By != "" {
			return held.Variables, nil
		}
	}
	o, err := r.state.Find(ctx, ref)
	if err != nil || o == nil || Spared(o) {
		return o, err
	}
	labels, units := o.GetLabels(), r.state.Units()
	if ref.GroupKind() == secretKind && labels[release.UnitLabel] != "" {
		return nil, nil
	}
	// It goes if a unit has it now, since none will.
	owner, err := r.state.Find(ctx, Ref{
		Group: kustomizationKind.Group, Kind: kustomizationKind.Kind,
		Namespace: labels[kustomizev1.GroupVersion.Group+"/namespace"], Name: labels[kustomizev1.GroupVersion.Group+"/name"],
	})
	if err != nil {
		return nil, err
	}
	if owner != nil && owner.GetLabels()[release.UnitLabel] != "" {
		units = append(units, owner)
	}
	for _, unit := range units {
		entries, err := r.inventory(Located{Unstructured: unit}, unit)
		if err != nil || slices.Contains(entries, ref) {
			return nil, err
		}
	}
	return o, nil
}

// sharedVariables notes a unit that would lose other objects if only a part of the site were applied.
func (r *remover) sharedVariables(ctx context.Context, u release.Unit) (unread error) {
	if u.Spec.PostBuild == nil || len(u.Spec.PostBuild.SubstituteFrom) == 0 {
		return nil
	}
	now, err := r.next.build(u, func(ref Ref) (o *unstructured.Unstructured, _ error) {
		o, unread = r.state.Find(ctx, ref)
		return o, unread
	})
	// With variables that it cannot be built from, Flux leaves a unit as it is.
	if err == nil && !slices.EqualFunc(now, r.next.objects[u.Name], func(a *unstructured.Unstructured, b Located) bool {
		return RefOf(a) == RefOf(b.Unstructured) && (!mayDelete(u, a) || rollout.Equal(a.Object, b.Object))
	}) {
		r.out.Entangled = append(r.out.Entangled, u.Name)
	}
	return unread
}

// markUnreadVariables records the objects with data that rest on variables which the site does not hold, if those may change.
// old has the units' Kustomizations as they are. A unit that goes has only its name.
func (r *remover) markUnreadVariables(u release.Unit, old map[string]*unstructured.Unstructured) {
	if !r.offline() {
		return
	}
	was, will := old[u.Name], cmp.Or(r.next.kustomizations[u.Name], old[u.Name])
	isUnread := func(from map[string]any) bool {
		ref := Ref{Kind: release.Text(from, "kind"), Namespace: will.GetNamespace(), Name: release.Text(from, "name")}
		return r.holder(ref) == "" && r.state.(assumed).object(ref) == nil
	}
	sources := func(o *unstructured.Unstructured) []map[string]any {
		return release.Maps(o.Object, "spec", "postBuild", "substituteFrom")
	}
	if !slices.ContainsFunc(slices.Concat(sources(was), sources(will)), isUnread) {
		return
	}
	before := r.state.(assumed).release.Units
	written := before[slices.IndexFunc(before, func(earlier release.Unit) bool { return earlier.Name == u.Name })].Objects
	uses := func(part any) bool { return strings.Contains(fmt.Sprint(part), "${") }
	patched := uses(release.At(was.Object, "spec", "patches")) || uses(release.At(will.Object, "spec", "patches"))
	for _, o := range slices.Concat(written, u.Objects) {
		if !MayHoldData(o) && !isOperators(RefOf(o)) && release.At(o.Object, "spec", "persistentVolumeClaimRetentionPolicy") == nil {
			continue
		}
		alike := func(other *unstructured.Unstructured) bool { return rollout.Equal(validated(o), validated(other)) }
		edited := !slices.ContainsFunc(written, alike) || !slices.ContainsFunc(u.Objects, alike) || specDiffers(was, will, "patches") || specDiffers(was, will, "postBuild")
		// Those decide whether it stays, and the others only what it is.
		decisive := []any{o.GetName(), o.GetNamespace(), release.At(o.Object, "spec", "releaseName"), release.At(o.Object, "spec", "targetNamespace"), release.At(o.Object, "spec", "replicas")}
		if uses(o.Object) && specDiffers(was, will, "postBuild", "substituteFrom") || (patched || uses(validated(o))) && edited ||
			(patched || uses(decisive) || forced(u, o) && uses(validated(o))) && r.makersChange(old) {
			r.markUnread(u.Name, Unread{Ref: RefOf(o), Edit: "it takes variables from an object that the site does not spell out, and they may change"})
		}
	}
}

// makersChange reports whether a unit comes, goes or changes whose chart, source or operator may make objects that no plan lists.
func (r *remover) makersChange(old map[string]*unstructured.Unstructured) bool {
	before, sameObject := r.state.(assumed).contents, func(a, b Located) bool { return rollout.Equal(a.Object, b.Object) }
	for _, side := range []*contents{before, r.next} {
		for name, objects := range side.objects {
			was, will := old[name], r.next.kustomizations[name]
			makes := slices.ContainsFunc(objects, func(o Located) bool { return isInstaller(o.Ref()) || isOperators(o.Ref()) })
			if makes && name != release.ClusterUnit && (was == nil || will == nil || specDiffers(was, will) || !slices.EqualFunc(before.objects[name], r.next.objects[name], sameObject)) {
				return true
			}
		}
	}
	return false
}

// PartialApply returns what blocks an apply that is limited to one cluster.
func (r Removal) PartialApply() (blockers []Blocker) {
	for _, unit := range r.Entangled {
		blockers = append(blockers, Blocker{Code: "shared-variables", Message: fmt.Sprintf(
			"unit %s takes variables from an object that another unit changes, and they decide what it loses: run without --cluster", unit)})
	}
	return blockers
}
