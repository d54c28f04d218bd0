package deploy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/release"
)

func TestAChartThatDoesNotRenderEndsTheWait(t *testing.T) {
	const template, schema = "execution error at (a/templates/a.yaml:1:1): no name", "values don't meet the specifications of the schema"
	for name, tc := range map[string]struct {
		message string
		// unapplied is set if the unit is still at the previous release, and busy if another is at work.
		unapplied, busy bool
		// meanwhile happens between the retry and the next look.
		meanwhile func(c *chartCheck) (ready int)
		ends      bool
	}{
		"a template":                          {message: template, ends: true},
		"the schema, while others work":       {message: schema, busy: true, ends: true},
		"a timeout":                           {message: "context deadline exceeded"},
		"the previous release's template":     {message: template, unapplied: true},
		"a template, while others work":       {message: template, busy: true},
		"a template, after another got ready": {message: template, meanwhile: func(*chartCheck) int { return 1 }},
		"a template, while others get nowhere": {message: template, busy: true, ends: true, meanwhile: func(c *chartCheck) int {
			c.since = c.since.Add(-time.Hour)
			return 0
		}},
	} {
		chart := object(t, fmt.Sprintf("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a, namespace: ns, generation: 1}, "+
			"status: {conditions: [{type: Ready, status: 'False', observedGeneration: 1, reason: UpgradeFailed, message: %q}]}}", tc.message))
		c := &chartCheck{delivery: &delivery{api: fake.NewClientBuilder().WithObjects(chart).Build(), request: "now", flux: &release.Delivery{Artifact: &release.Artifact{}}}}
		working := []*unstructured.Unstructured{object(t, fmt.Sprintf("{metadata: {name: a, generation: 2}, status: {lastAttemptedRevision: %q, "+
			"inventory: {entries: [{id: ns_a_helm.toolkit.fluxcd.io_HelmRelease, v: v2}]}, conditions: [{type: Healthy, status: Unknown, observedGeneration: %d}]}}",
			c.revision(), map[bool]int{true: 1, false: 2}[tc.unapplied]))}
		if tc.busy {
			working = append(working, object(t, "metadata: {name: b}"))
		}
		for range 2 {
			if err := c.check(t.Context(), working, 0); err != nil {
				t.Fatalf("%s: it ended before a retry was answered: %v", name, err)
			}
		}

		chart, err := reread(t.Context(), c.api, chart)
		if err == nil {
			chart.Object["status"].(map[string]any)["lastHandledReconcileAt"] = chart.GetAnnotations()[fluxmeta.ReconcileRequestAnnotation]
			err = c.api.Update(t.Context(), chart)
		}
		if err != nil {
			t.Fatal(err)
		}
		ready := 0
		if tc.meanwhile != nil {
			ready = tc.meanwhile(c)
		}
		if err := c.check(t.Context(), working, ready); (err != nil) != tc.ends || err != nil && !strings.Contains(err.Error(), tc.message) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
