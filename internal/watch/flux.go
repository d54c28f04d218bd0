package watch

import (
	"cmp"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Phase is how far a Flux object has come with its current spec and its latest reconcile request.
type Phase string

// The phases of a Flux object.
const (
	// Progressing has no result yet, whatever an earlier spec or request came to.
	Progressing Phase = "progressing"
	// Blocked waits for a dependency.
	Blocked Phase = "blocked"
	// Retrying has failed, and may yet succeed.
	Retrying Phase = "retrying"
	// Failed cannot succeed until someone acts.
	Failed    Phase = "failed"
	Suspended Phase = "suspended"
	Ready     Phase = "ready"
)

// State is the state of a Flux object.
type State struct {
	Phase Phase
	// Message is the controller's, when the phase is Retrying or Failed.
	Message string
}

// Flux returns the state of a Kustomization, a HelmRelease or a source.
func Flux(o *unstructured.Unstructured) State {
	if suspend, _, _ := unstructured.NestedBool(o.Object, "spec", "suspend"); suspend {
		return State{Phase: Suspended}
	}
	if !Answered(o) {
		return State{Phase: Progressing}
	}
	current := func(c metav1.Condition, status metav1.ConditionStatus) bool {
		return c.Status == status && Current(o, c)
	}
	ready, stalled := Condition(o, fluxmeta.ReadyCondition), Condition(o, fluxmeta.StalledCondition)
	switch {
	case ready.Status == metav1.ConditionTrue && observed(o):
		return State{Phase: Ready}
	case current(stalled, metav1.ConditionTrue):
		return State{Failed, cmp.Or(ready.Message, stalled.Message)}
	case !current(ready, metav1.ConditionFalse), ready.Reason == fluxmeta.HealthCheckCanceledReason:
		return State{Phase: Progressing}
	case o.GetKind() == kustomizev1.KustomizationKind && Condition(o, fluxmeta.ReconcilingCondition).Reason == fluxmeta.ProgressingReason:
		// A reconciliation that began from an outdated cache leaves the last one's failure standing. Its own would change this reason.
		return State{Phase: Progressing}
	case ready.Reason == fluxmeta.DependencyNotReadyReason:
		return State{Phase: Blocked}
	case strings.Contains(ready.Message, "dry-run failed (Invalid)"):
		// Flux would go on offering the same object to the same schema.
		return State{Failed, ready.Message}
	default:
		return State{Retrying, ready.Message}
	}
}

// FluxAt is Flux for a Kustomization or a source that is ready only at one revision.
func FluxAt(o *unstructured.Unstructured, revision string) State {
	state := Flux(o)
	reached := cmp.Or(Text(o, "status", "lastAppliedRevision"), Text(o, "status", "artifact", "revision"))
	if state.Phase == Ready && (reached != revision || Unrecorded(o) != "") {
		return State{Phase: Progressing}
	}
	return state
}

// Unrecorded returns the revision that a ready Kustomization has applied, if its status names another.
//
// Flux writes only what differs from its cached copy of the status. When a revert is
// reconciled right after the change that it undoes, that copy can predate the change, and the
// change's revision stays. So the units that depend on it and share its source wait, until
// its interval has passed or it gets a new reconcile request.
func Unrecorded(o *unstructured.Unstructured) string {
	applied, said := strings.CutPrefix(Condition(o, fluxmeta.ReadyCondition).Message, "Applied revision: ")
	if !said || strings.Contains(applied, Text(o, "status", "lastAppliedRevision")) || Flux(o).Phase != Ready {
		return ""
	}
	return applied
}

// Answered reports whether a reconciliation that saw the object's latest
// reconcile request has ended. So has every earlier one.
func Answered(o *unstructured.Unstructured) bool {
	request := o.GetAnnotations()[fluxmeta.ReconcileRequestAnnotation]
	return request == "" || request == Text(o, "status", "lastHandledReconcileAt")
}

// observed reports whether the status describes the current spec.
func observed(o *unstructured.Unstructured) bool {
	generation, _, _ := unstructured.NestedInt64(o.Object, "status", "observedGeneration")
	return generation == o.GetGeneration()
}

// Current reports whether a condition describes the current spec.
func Current(o *unstructured.Unstructured, c metav1.Condition) bool {
	return c.ObservedGeneration == o.GetGeneration() || c.ObservedGeneration == 0 && observed(o)
}
