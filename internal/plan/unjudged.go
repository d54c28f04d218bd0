package plan

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
)

var (
	// harmlessField matches the fields of an object with data whose edit deletes nothing, or is judged in full.
	harmlessField = regexp.MustCompile(`^\.(metadata\.(labels|annotations)\.|spec\.(template\.|updateStrategy\.|replicas$|minReadySeconds$|revisionHistoryLimit$))`)
	// bindingField matches those of them by which Kubernetes binds and provisions volumes.
	bindingField = regexp.MustCompile(`\.(pv|volume|volume\.beta|snapshot\.storage)\.kubernetes\.io/`)
)

// markUnjudged records an edit of an object with data, unless it is known to be harmless. No list of the harmful ones is complete.
func (r *remover) markUnjudged(unit string, was Located, will *unstructured.Unstructured) {
	if !r.offline() || !PrunedOf("", was.Ref()).Grave && was.Ref().GroupKind() != statefulSetKind {
		return
	}
	before, after := rollout.Fields{}.Add("", was.Object), rollout.Fields{}.Add("", will.Object)
	for _, field := range before.Diff(after) {
		harmless := harmlessField.MatchString(field) && !bindingField.MatchString(field) || strings.HasSuffix(field, ".storage") && grows(before[field], after[field])
		if !harmless {
			r.markUnread(unit, Unread{Ref: was.Ref(), Edit: field[1:] + " changes, which is not known to be harmless"})
			return
		}
	}
}

// markSpared records an object with data that only a mark keeps. Flux goes by the live object's.
func (r *remover) markSpared(unit string, o Located) {
	if MayHoldData(o.Unstructured) {
		r.markUnread(unit, Unread{Ref: o.Ref(), Edit: "it leaves the unit, and stays only if Flux has put its mark on the live object"})
	}
}
