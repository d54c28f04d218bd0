package watch

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestFluxAt(t *testing.T) {
	const (
		head    = "kind: Kustomization\nmetadata: {generation: 2, annotations: {reconcile.fluxcd.io/requestedAt: now}}\n"
		ready   = "conditions: [{type: Ready, status: 'True'}]"
		invalid = "{type: Ready, status: 'False', observedGeneration: 2, message: 'x dry-run failed (Invalid): y'}"
	)
	failed := func(conditions string) string {
		return "status: {lastHandledReconcileAt: now, conditions: [" + conditions + "]}"
	}
	for name, tc := range map[string]struct {
		text string
		want Phase
	}{
		"no status":              {"", Progressing},
		"ready":                  {"status: {observedGeneration: 2, lastHandledReconcileAt: now, lastAppliedRevision: new, " + ready + "}", Ready},
		"ready source":           {"status: {observedGeneration: 2, lastHandledReconcileAt: now, artifact: {revision: new}, " + ready + "}", Ready},
		"earlier generation":     {"status: {observedGeneration: 1, lastHandledReconcileAt: now, lastAppliedRevision: new, " + ready + "}", Progressing},
		"earlier revision":       {"status: {observedGeneration: 2, lastHandledReconcileAt: now, lastAppliedRevision: old, " + ready + "}", Progressing},
		"recorded, undone":       {"status: {observedGeneration: 2, lastHandledReconcileAt: now, lastAppliedRevision: new, conditions: [{type: Ready, status: 'True', message: 'Applied revision: old'}]}", Progressing},
		"earlier request":        {"status: {observedGeneration: 2, lastHandledReconcileAt: then, lastAppliedRevision: new, " + ready + "}", Progressing},
		"suspended":              {"spec: {suspend: true}", Suspended},
		"blocked":                {failed("{type: Ready, status: 'False', observedGeneration: 2, reason: DependencyNotReady}"), Blocked},
		"failing":                {failed("{type: Ready, status: 'False', observedGeneration: 2, reason: HealthCheckFailed}"), Retrying},
		"invalid":                {failed(invalid), Failed},
		"invalid, retrying":      {failed(invalid + ", {type: Reconciling, status: 'True', reason: ProgressingWithRetry}"), Failed},
		"invalid, at work again": {failed(invalid + ", {type: Reconciling, status: 'True', reason: Progressing}"), Progressing},
		"stalled":                {failed("{type: Stalled, status: 'True', observedGeneration: 2}"), Failed},
		"stalled on old spec":    {failed("{type: Stalled, status: 'True', observedGeneration: 1}, {type: Ready, status: 'False', observedGeneration: 1}"), Progressing},
	} {
		if got := FluxAt(object(t, head+tc.text), "new").Phase; got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestUnrecorded(t *testing.T) {
	const kustomization = `
metadata: {generation: 2, annotations: {reconcile.fluxcd.io/requestedAt: now}}
status: {%s, conditions: [{type: Ready, status: 'True', message: 'Applied revision: a'}]}`
	for fields, want := range map[string]string{
		"observedGeneration: 2, lastHandledReconcileAt: now, lastAppliedRevision: a": "",
		"observedGeneration: 2, lastHandledReconcileAt: now, lastAppliedRevision: b": "a",
		// Flux has written its conditions, and is about to write the rest.
		"observedGeneration: 1, lastHandledReconcileAt: now, lastAppliedRevision: b":  "",
		"observedGeneration: 2, lastHandledReconcileAt: then, lastAppliedRevision: b": "",
	} {
		if got := Unrecorded(object(t, fmt.Sprintf(kustomization, fields))); got != want {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
}
