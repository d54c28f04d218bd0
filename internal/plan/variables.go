package plan

import (
	"context"
	"fmt"
	"slices"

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

// PartialApply returns what blocks an apply that is limited to one cluster.
func (r Removal) PartialApply() (blockers []Blocker) {
	for _, unit := range r.Entangled {
		blockers = append(blockers, Blocker{Code: "shared-variables", Message: fmt.Sprintf(
			"unit %s takes variables from an object that another unit changes, and they decide what it loses: run without --cluster", unit)})
	}
	return blockers
}
