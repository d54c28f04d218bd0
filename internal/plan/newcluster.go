package plan

import (
	"slices"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// meetsExisting reports whether a unit may act on a cluster that exists. The commands of the unit cluster run on new machines only.
func (p *planner) meetsExisting(unit string) bool {
	switch {
	case unit == release.ClusterUnit:
		return false
	case len(p.before.Units) > 0:
		return true
	}
	will := FindUnit(p.after.Units, unit)
	return will != nil && p.management != nil && p.after.Namespace != p.management.Namespace && !p.staysInside(will)
}

// staysInside reports whether a unit of a new workload cluster only acts on that cluster.
func (p *planner) staysInside(u *Content) bool {
	isRemote := func(o *unstructured.Unstructured) bool {
		own := map[string]any{"secretRef": map[string]any{"name": p.after.Name + "-kubeconfig"}}
		return isInstaller(RefOf(o)) && rollout.Equal(release.At(o.Object, "spec", "kubeConfig"), own)
	}
	if isRemote(u.kustomization()) {
		return true
	}
	return isPlain(u.kustomization()) && release.At(u.kustomization().Object, "spec", "kubeConfig") == nil &&
		release.Text(u.kustomization().Object, "spec", "targetNamespace") == "" &&
		!slices.ContainsFunc(u.Objects[1:], func(o *unstructured.Unstructured) bool {
			kind := RefOf(o).GroupKind()
			isInput := kind == secretKind || kind == configMapKind || kind.Group == sourcev1.GroupVersion.Group
			return o.GetNamespace() != p.after.Namespace || !isInput && !isRemote(o)
		})
}
