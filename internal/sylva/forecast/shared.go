package forecast

import (
	"slices"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/sylva/deployment"
)

func isHook(o *unstructured.Unstructured) bool { return o.GetAnnotations()[plan.HookAnnotation] != "" }

// buildShared adds the chart's objects that belong to no unit to what changes, as a unit that prunes: Helm deletes those that leave.
func (c *comparison) buildShared(old, next []*deployment.Unit) {
	if c.old.Installed || c.cluster == nil {
		return
	}
	build := func(r *deployment.Release, units []*deployment.Unit) *builtUnit {
		owner := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"prune": true}}}
		owner.SetGroupVersionKind(kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind))
		owner.SetNamespace(r.Namespace)
		owner.SetName(sharedUnit)
		objects := slices.DeleteFunc(r.Shared(units), func(o *unstructured.Unstructured) bool {
			return isHook(o) || o.GetKind() == "Secret" || o.GetKind() == "ConfigMap"
		})
		return &builtUnit{&deployment.Unit{Name: sharedUnit, Kustomization: owner}, deployment.Content{Objects: objects}}
	}
	was, will := build(c.old, old), build(c.new, next)
	if !slices.EqualFunc(was.Objects, will.Objects, func(a, b *unstructured.Unstructured) bool { return codec.Equal(a.Object, b.Object) }) {
		c.changed = append(c.changed, unitChange{sharedUnit, was, will})
	}
}

// doubtHooks judges the chart's objects that are hooks of Helm's. One that becomes a hook leaves the release,
// which deletes it, and one that is a hook is deleted whenever it runs again.
func (c *comparison) doubtHooks() error {
	for _, will := range c.new.Objects {
		if !isHook(will) {
			continue
		}
		ref := plan.RefOf(will)
		if slices.ContainsFunc(c.old.Objects, func(was *unstructured.Unstructured) bool {
			return plan.RefOf(was) == ref && (!isHook(was) || plan.MayHoldData(was))
		}) {
			c.doubt("the %s is a hook, so Helm may delete it with all that it has made, and the machines may rest on that", c.secrets().Hide(ref.String()))
		}
	}
	return nil
}
