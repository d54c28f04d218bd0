package plan

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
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

// limitOwners names the objects to which the site gives an owner. That may be a host, a machine or anything else that the change takes away.
func (p *planner) limitOwners() {
	var owned []string
	for _, u := range p.after.Units {
		if u.Name == release.ClusterUnit || !isOwn(u.kustomization()) || p.before.Live {
			continue
		}
		for _, o := range u.Objects {
			if len(o.GetOwnerReferences()) > 0 {
				owned = append(owned, RefOf(o).String())
			}
		}
	}
	if len(owned) > 0 && len(p.out.Units) > 0 {
		p.out.AddLimits(Limit{Code: "content-unread", MayHideChange: true, Message: "Kubernetes deletes these with their owners, " +
			"and not every owner that goes is followed: " + Names(owned)})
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
