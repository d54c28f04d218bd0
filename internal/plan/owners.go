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
			r.out.Pruned[unit] = append(r.out.Pruned[unit], Pruned{Ref: was.Ref(), Grave: true, Uncertain: true, Loss: fmt.Sprintf(
				"it gets the owner %s %s, and Kubernetes deletes it unless that exists with the same UID", owner.Kind, owner.Name)})
			return
		}
	}
}
