package plan

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
)

// isOperators reports whether an object is of a third party's kind, whose operator may keep data for it.
func isOperators(ref Ref) bool {
	isKubernetes := !strings.Contains(ref.Group, ".") || strings.HasSuffix(ref.Group, ".k8s.io") && !strings.HasSuffix(ref.Group, "objectstorage.k8s.io")
	return !isKubernetes && !strings.HasSuffix(ref.Group, ".toolkit.fluxcd.io")
}

// volumeFields matches the fields by which an operator's object asks for volumes.
var volumeFields = regexp.MustCompile(`(?i)\b(\w*storage|storageClass(Name)?|\w*ClaimTemplates?|persistence|pvc):`)

// generatesData matches a policy that generates what may hold data. Kyverno can delete that with the policy.
var generatesData = regexp.MustCompile(`(?s)\bgenerate:.*\bkind:(PersistentVolume|Namespace|CustomResourceDefinition|StatefulSet|HelmRelease)`)

func asksForVolumes(o *unstructured.Unstructured) bool {
	switch ref := RefOf(o); {
	case !isOperators(ref):
		return false
	case strings.HasSuffix(ref.Group, "kyverno.io"):
		return generatesData.MatchString(fmt.Sprint(o.Object["spec"]))
	}
	return volumeFields.MatchString(fmt.Sprint(o.Object["spec"]))
}

// judgeOperators records an edit for which an operator may delete data: any but growth, if its object asks for volumes.
func (r *remover) judgeOperators(unit string, was Located, will *unstructured.Unstructured) {
	if !r.offline() || !isOperators(was.Ref()) || !specDiffers(was.Unstructured, will) {
		return
	}
	before, after := rollout.Fields{}.Add("spec", was.Object["spec"]), rollout.Fields{}.Add("spec", will.Object["spec"])
	for _, field := range before.Diff(after) {
		if after[field] == "absent" || asksForVolumes(was.Unstructured) && !grows(before[field], after[field]) {
			r.markUnread(unit, Unread{Ref: was.Ref(), Edit: field + " changes"})
			return
		}
	}
}

// grows reports whether a number or a size gets larger.
func grows(before, after any) bool {
	from, oldErr := resource.ParseQuantity(fmt.Sprint(before))
	to, newErr := resource.ParseQuantity(fmt.Sprint(after))
	return oldErr == nil && newErr == nil && to.Cmp(from) > 0
}
