package e2e

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const helmReleases kind = "HelmRelease.v2.helm.toolkit.fluxcd.io"

// patchAs applies a JSON merge patch under one of kubectl's names.
func (a api) patchAs(manager string, k kind, name, patch string) {
	a.t.Helper()
	check(a.t, a.Patch(a.t.Context(), k.named(name), client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner(manager)))
}

// editAndReconcile changes a label that Flux sets on an object, and waits until Flux has written that object again.
func (a api) editAndReconcile(unit string, k kind, name string) {
	a.t.Helper()
	const label = "kustomize.toolkit.fluxcd.io/name"
	a.patchAs("kubectl-label", k, name, `{"metadata": {"labels": {"`+label+`": "edited"}}}`)
	a.patch(kustomizations, unit, `{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "`+rand.Text()+`"}}}`)
	eventually(a.t, "Flux has set back the edit of "+name, func() bool { return a.get(k, name).GetLabels()[label] == unit })
}

// testPausedWithKubectl pauses in each of kubectl's ways, beside other edits.
func testPausedWithKubectl(t *testing.T, l *lab) {
	const (
		annotation = "cluster.x-k8s.io/paused"
		annotate   = `{"metadata": {"annotations": {"` + annotation + `": %s}}}`
	)
	management := l.api(t, clusterName)
	plane, workers, extra := clusterName+"-control-plane", clusterName+"-workers", clusterName+"-extra"
	before := management.names(machines)
	pauses := []struct {
		manager     string
		kind        kind
		name, patch string
		path        []string
		value       string
	}{
		{"kubectl-annotate", controlPlanes, plane, annotate, []string{"metadata", "annotations", annotation}, `""`},
		{"kubectl-edit", machineDeployments, workers, `{"spec": {"paused": %s}}`, []string{"spec", "paused"}, "true"},
		{"kubectl-client-side-apply", machineDeployments, extra, annotate, []string{"metadata", "annotations", annotation}, `"true"`},
		// It is last, since Flux then waits for the Cluster's status until the pause is lifted.
		{"kubectl-patch", clusters, clusterName, `{"spec": {"paused": %s}}`, []string{"spec", "paused"}, "true"},
	}
	for _, p := range pauses {
		management.patchAs(p.manager, p.kind, p.name, fmt.Sprintf(p.patch, p.value))
		management.editAndReconcile("cluster", p.kind, p.name)
	}
	contains(t, l.run(t, "apply"), "is paused", "No changes")
	for _, p := range pauses {
		if _, found, _ := unstructured.NestedFieldNoCopy(management.get(p.kind, p.name).Object, p.path...); !found {
			t.Errorf("the pause that %s set on %s was lifted", p.manager, p.name)
		}
		management.patchAs(p.manager, p.kind, p.name, fmt.Sprintf(p.patch, "null"))
	}

	// One server-side apply suspends a chart and adds a field. apply removes that field alone, as its plan says.
	edit := helmReleases.named("calico")
	edit.Object["spec"] = map[string]any{"suspend": true, "maxHistory": int64(7)}
	check(t, management.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(edit), client.FieldOwner("kubectl")))
	management.editAndReconcile("calico", helmReleases, "calico")
	planned := l.run(t, "plan", "--diff")
	if !strings.Contains(planned, "-  maxHistory: 7") || strings.Contains(planned, "-  suspend:") {
		t.Errorf("the plan must remove maxHistory, and leave the suspension:\n%s", planned)
	}
	l.run(t, "apply")
	if chart := management.get(helmReleases, "calico"); field(chart, "spec.suspend") != true || field(chart, "spec.maxHistory") != nil {
		t.Errorf("after apply, the chart has %v", chart.Object["spec"])
	}
	management.patchAs("kubectl-patch", helmReleases, "calico", `{"spec": {"suspend": null}}`)
	l.requireEmptyPlan(t)
	if after := management.names(machines); !slices.Equal(before, after) {
		t.Errorf("the machines were %v, and are %v", before, after)
	}
}
