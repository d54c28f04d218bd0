package plan

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// judgeOwners asks for consent where an object gets an owner, as a pasted export gives it.
// Kubernetes deletes the object as soon as no owner with that very UID exists.
func (r *remover) judgeOwners(unit string, was Located, will *unstructured.Unstructured) {
	for _, owner := range will.GetOwnerReferences() {
		had := slices.ContainsFunc(was.GetOwnerReferences(), func(old metav1.OwnerReference) bool { return old.UID == owner.UID })
		if !had {
			r.mayLose(unit, was.Ref(), fmt.Sprintf("it gets the owner %s %s, and Kubernetes deletes it unless that exists with the same UID", owner.Kind, owner.Name))
			return
		}
	}
}

// dependents returns the objects of an assumed state that name an owner. Offline, no UID says whether it is the same one.
func (a assumed) dependents(owner Located) (found []*unstructured.Unstructured) {
	for _, o := range a.owned() {
		names := func(ref metav1.OwnerReference) bool {
			return ref.Kind == owner.GetKind() && ref.Name == owner.GetName()
		}
		if o.Remote == owner.Remote && (owner.GetNamespace() == "" || o.GetNamespace() == owner.GetNamespace()) && slices.ContainsFunc(o.GetOwnerReferences(), names) {
			found = append(found, o.Unstructured)
		}
	}
	return found
}
