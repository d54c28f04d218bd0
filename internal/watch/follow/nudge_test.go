package follow

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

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

func TestARequestThatIsLostUnseenIsMadeAgain(t *testing.T) {
	n, ref := newNudger(Options{Reconcile: true}), trace.Ref{GroupKind: trace.Kustomization, Name: "app"}
	n.landing = 0
	patches := 0
	patch := func(context.Context, trace.Ref, map[string]any) error {
		patches++
		return nil
	}
	for want := 1; want <= 2; want++ {
		if err := n.send(t.Context(), patch, nil, []trace.Due{{Ref: ref, Unasked: n.unasked(ref, "")}}); err != nil {
			t.Fatal(err)
		}
		select {
		case <-n.sent:
		case <-time.After(time.Minute):
		}
		if patches != want {
			t.Fatalf("it was asked %d times, want %d", patches, want)
		}
	}
	if n.unasked(ref, n.request) {
		t.Error("a request that shows late does not count")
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

func TestAnUnrecordedRevisionGetsOneRequestForEachAnswer(t *testing.T) {
	stuck := trace.Due{Unrecorded: true, Request: "first"}
	for name, tc := range map[string]struct {
		reconcile bool
		due       []trace.Due
		want      int32
	}{
		"seen twice":       {true, []trace.Due{stuck, stuck}, 1},
		"lost twice":       {true, []trace.Due{stuck, {Unrecorded: true, Request: "second"}}, 2},
		"made anew":        {true, []trace.Due{{Unrecorded: true}}, 1},
		"a holder":         {true, []trace.Due{{Unrecorded: true, Request: "first", Outside: true}}, 0},
		"watch only reads": {false, []trace.Due{stuck}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var patches atomic.Int32
			patch := func(context.Context, trace.Ref, map[string]any) error {
				patches.Add(1)
				return nil
			}
			if err := newNudger(Options{Reconcile: tc.reconcile}).send(t.Context(), patch, nil, tc.due); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			if got := patches.Load(); got != tc.want {
				t.Errorf("%s: got %d requests, want %d", name, got, tc.want)
			}
		})
	}
}
