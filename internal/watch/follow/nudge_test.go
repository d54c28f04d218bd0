package follow

import (
	"testing"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"

	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/trace"
)

func TestAnObjectThatLosesItsRequestStaysAsked(t *testing.T) {
	n, ref := newNudger(Options{Reconcile: true}), trace.Ref{GroupKind: trace.Kustomization, Name: "app"}
	if !n.unasked(ref, "") {
		t.Error("asked before any patch")
	}
	n.earlier[ref] = ""
	for i, request := range []string{"", n.request, ""} {
		if got := n.unasked(ref, request); got != (i == 0) {
			t.Errorf("look %d: unasked is %t", i, got)
		}
	}
}

// Sylva's scripts request a forced upgrade just before they watch. A new request voids it.
func TestAReleaseWithAnUnansweredRequestGetsItsRetriesBack(t *testing.T) {
	n := newNudger(Options{Reconcile: true})
	for _, due := range []trace.Due{
		{Ref: trace.Ref{GroupKind: trace.HelmRelease}, Phase: event.Working, Request: "the script's"},
		{Ref: trace.Ref{GroupKind: trace.Kustomization}, Phase: event.Failed},
	} {
		if reset := n.annotations(due)[helmv2.ResetRequestAnnotation] == n.request; reset != (due.GroupKind == trace.HelmRelease) {
			t.Errorf("%s: reset is %t", due.Kind, reset)
		}
	}
}
