package release

import (
	"maps"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Flux takes over every field that kubectl has set, and so removes a pause.
// spec.ignore cannot prevent that: it only spares a field in which Flux's dry run
// differs from the live object, and the takeover comes after that dry run. So
// each object that can be paused is given the apply policy Merge, which turns
// the takeover off, and apply does it instead, for all fields but the pause.
const policyKey = "kustomize.toolkit.fluxcd.io/ssa"

// KeepsPause reports whether an object can be paused or suspended, and chooses no apply policy of its own.
func KeepsPause(o *unstructured.Unstructured) bool {
	_, labelled := o.GetLabels()[policyKey]
	_, annotated := o.GetAnnotations()[policyKey]
	if labelled || annotated {
		return false
	}
	switch kind := o.GroupVersionKind(); kind.Group {
	case "cluster.x-k8s.io", "controlplane.cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io", "metal3.io":
		return !strings.HasSuffix(kind.Kind, "Template")
	default:
		return strings.HasSuffix(kind.Group, ".toolkit.fluxcd.io")
	}
}

// KeepsPause reports the same of an object of the unit, whose Kustomization may choose a policy for all of them.
func (u Unit) KeepsPause(o *unstructured.Unstructured) bool {
	common := u.Spec.CommonMetadata
	return KeepsPause(o) && (common == nil || common.Labels[policyKey]+common.Annotations[policyKey] == "")
}

// Merged returns a copy of an object with the policy Merge.
func Merged(o *unstructured.Unstructured) *unstructured.Unstructured {
	annotations := map[string]string{policyKey: kustomizev1.MergeValue}
	maps.Copy(annotations, o.GetAnnotations())
	o = o.DeepCopy()
	o.SetAnnotations(annotations)
	return o
}

// packed returns an object of the unit as the artifact holds it.
func (u Unit) packed(o *unstructured.Unstructured) *unstructured.Unstructured {
	if u.KeepsPause(o) {
		return Merged(o)
	}
	return o
}
