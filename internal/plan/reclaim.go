package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// judgeReclaim asks for consent to the edits of a volume for which Kubernetes may erase it. It does that once no claim has the volume.
func (r *remover) judgeReclaim(unit string, was Located, will *unstructured.Unstructured) {
	policy := func(o *unstructured.Unstructured) string {
		return release.Text(o.Object, "spec", "persistentVolumeReclaimPolicy")
	}
	erases := func(policy string) bool {
		return policy != "" && policy != string(corev1.PersistentVolumeReclaimRetain)
	}
	if !erases(cmp.Or(policy(will), policy(was.Unstructured))) {
		return
	}
	from, to := release.Map(was.Object, "spec", "claimRef"), release.Map(will.Object, "spec", "claimRef")
	differs := func(key string) bool { return to[key] != nil && to[key] != from[key] }
	// Offline, it has none.
	phase := corev1.PersistentVolumePhase(release.Text(was.Object, "status", "phase"))
	switch {
	case differs("uid"), phase != corev1.VolumeAvailable && slices.ContainsFunc([]string{"name", "namespace"}, differs):
		r.mayLose(unit, was.Ref(), "it gets another claimRef, and Kubernetes erases it unless that claim exists with the same UID")
	case !erases(policy(was.Unstructured)) && phase != corev1.VolumeAvailable && phase != corev1.VolumeBound:
		r.mayLose(unit, was.Ref(), "it is no longer retained, so Kubernetes erases it if its claim has gone")
	}
}
