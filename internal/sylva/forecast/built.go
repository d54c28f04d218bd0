package forecast

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
)

// builtUnit is a unit with what Flux applies for it.
type builtUnit struct {
	*deployment.Unit
	deployment.Content
}

func (b *builtUnit) objects() []*unstructured.Unstructured {
	if b == nil {
		return nil
	}
	return b.Objects
}

// unitChange is a unit that comes, goes or changes. A side that lacks it is nil.
type unitChange struct {
	name      string
	was, will *builtUnit
}

// buildChanged builds on both sides each unit that differs.
func (c *comparison) buildChanged() error {
	old, oldErr := c.old.Units()
	next, err := c.new.Units()
	build := func(r *deployment.Release, u *deployment.Unit) *builtUnit {
		if u == nil {
			return nil
		}
		return &builtUnit{u, r.Content(u)}
	}
	for _, u := range slices.Concat(old, next) {
		was, will := findUnit(old, u.Name), findUnit(next, u.Name)
		if u == cmp.Or(was, will) && (was == nil || will == nil || shape(was) != shape(will)) {
			c.changed = append(c.changed, unitChange{u.Name, build(c.old, was), build(c.new, will)})
		}
	}
	c.buildShared(old, next)
	if !c.new.IsWorkload() {
		c.managementChanges = c.changed
	}
	return cmp.Or(oldErr, err)
}

// shape identifies all that decides a unit's objects.
func shape(u *deployment.Unit) string {
	parts := []any{u.Kustomization.GetName(), normalised(u.Kustomization).Object["spec"], u.Effect()}
	for _, o := range u.ValuesFrom {
		parts = append(parts, deployment.Data(o))
	}
	return codec.ToJSON(parts)
}

// upgradeRules are, by chart, what coppice's own catalog declares. Sylva's units have no way to say it.
var upgradeRules = map[string]release.Upgrade{
	"longhorn":             {MaxMinorStep: 1, Downgrade: ptr.To(false)},
	"openstack-cinder-csi": {Manifests: []string{"storageClass.custom"}},
}

// forPlan returns the unit as the planner's rules for removals take it.
func (b *builtUnit) forPlan() *plan.Built {
	if b == nil {
		return nil
	}
	unit := release.Unit{Spec: b.Spec, Objects: slices.Clone(b.Objects)}
	if b.HelmRelease != nil {
		unit.Upgrade = upgradeRules[path.Base(release.Text(b.HelmRelease, "chart", "spec", "chart"))]
		i := slices.IndexFunc(unit.Objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == helmv2.HelmReleaseKind })
		if i < 0 {
			// Its folder is not at hand.
			i, unit.Objects = len(unit.Objects), append(unit.Objects, b.bareHelmRelease())
		}
		unit.Objects[i] = b.completed(unit.Objects[i])
	}
	return &plan.Built{Unit: unit, Kustomization: b.Kustomization, Sources: slices.Concat(b.Inputs, b.ValuesFrom), Foreign: b.Foreign}
}

// bareHelmRelease returns the HelmRelease that a unit's patches make.
func (b *builtUnit) bareHelmRelease() *unstructured.Unstructured {
	o := &unstructured.Unstructured{Object: map[string]any{"spec": b.HelmRelease}}
	o.SetGroupVersionKind(helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind))
	o.SetNamespace(b.Kustomization.GetNamespace())
	o.SetName(b.Name)
	return o
}

// completed returns a unit's HelmRelease with a name for its chart.
func (b *builtUnit) completed(o *unstructured.Unstructured) *unstructured.Unstructured {
	spec := maps.Clone(release.Map(o.Object, "spec"))
	if b.Name == release.ClusterUnit || b.Name == hostsUnit {
		// The pools and the hosts say what these do.
		delete(spec, "values")
		delete(spec, "valuesFrom")
	}
	chart := release.Map(spec, "chart", "spec")
	for _, source := range b.Inputs {
		// A chart at the top of a repository has no folder to be known by, and takes the repository's name.
		if path.Clean(release.Text(chart, "chart")) == "." && source.GetKind() == "GitRepository" && source.GetName() == release.Text(chart, "sourceRef", "name") {
			name := strings.TrimSuffix(path.Base(release.Text(source.Object, "spec", "url")), ".git")
			spec = helm.Merge(spec, map[string]any{"chart": map[string]any{"spec": map[string]any{"chart": name}}})
		}
	}
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": o.GetAPIVersion(), "kind": o.GetKind(), "metadata": o.Object["metadata"], "spec": spec}}
}
