package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const smallCluster = `
cluster:
  k8s_version: v1.34.3
  control_plane_replicas: 1
`

// addOn is a unit for a workload cluster that is ready only if its ConfigMap has a valid key.
const addOn = `
units:
  add-on:
    enabled: true
    unit_templates: [base-deps]
    objects:
      map: {apiVersion: v1, kind: ConfigMap, metadata: {name: add-on, namespace: default, generateName: "{{ .Values._internal.prefix }}"}}
_internal: {prefix: valid}
`

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
}

// TestFleet runs workload clusters. COPPICE_WORKLOADS says how many, at least 2.
func TestFleet(t *testing.T) {
	l := newLab(t, t.TempDir())
	workloads := filepath.Join(l.site, "workload-clusters")
	writeFile(t, filepath.Join(l.site, "values.yaml"), smallCluster)
	writeFile(t, filepath.Join(workloads, "values.yaml"), smallCluster+addOn)
	var names []string
	for i := range setting(t, "COPPICE_WORKLOADS", 2) {
		names = append(names, fmt.Sprint("edge-", i))
		writeFile(t, filepath.Join(workloads, names[i], "values.yaml"), "")
	}
	l.run(t, "bootstrap")
	l.run(t, "apply")
	l.requireEmptyPlan(t)
	management, first, second := l.api(t, clusterName), names[0], names[1]
	machinesOf := func(name string) []string {
		return (&model{namespace: name}).machinesByPool(management, name)["control-plane"]
	}
	hasAddOn := func(a api) bool {
		err := a.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "add-on"}, &corev1.ConfigMap{})
		check(t, client.IgnoreNotFound(err))
		return err == nil
	}
	for _, name := range names {
		if !hasAddOn(l.api(t, name)) || len(machinesOf(name)) != 1 {
			t.Fatalf("%s lacks its add-on or its machine", name)
		}
	}
	if hasAddOn(management) {
		t.Error("the add-on is on the management cluster")
	}

	t.Run("--cluster leaves the others alone, and warns of them", func(t *testing.T) {
		writeFile(t, filepath.Join(workloads, "values.yaml"), smallCluster+"  kubelet_extra_args: {v: 2}\n"+addOn)
		ownBefore, otherBefore := machinesOf(first), machinesOf(second)
		contains(t, l.run(t, "apply", "--cluster", first, "--allow-replace"), "1 machine will be replaced", "leaves out "+second)
		if slices.Equal(machinesOf(first), ownBefore) {
			t.Errorf("%s was not replaced", first)
		}
		equal(t, "machines of "+second, machinesOf(second), otherBefore)
	})

	t.Run("the first failure stops the fleet", func(t *testing.T) {
		writeFile(t, filepath.Join(workloads, first, "values.yaml"), "_internal: {prefix: not a name}")
		before := machinesOf(second)
		contains(t, l.fail(t, "apply", "--allow-replace", "--max-parallel", "1"), first+": unit add-on failed", second, "not applied")
		equal(t, "machines of "+second, machinesOf(second), before)
	})

	t.Run("a directory that disappears deletes nothing", func(t *testing.T) {
		writeFile(t, filepath.Join(workloads, "values.yaml"), smallCluster+addOn)
		check(t, os.RemoveAll(filepath.Join(workloads, first)))
		before := machinesOf(first)
		if orphan := l.plan(t, 0).Cluster(first); orphan == nil || !orphan.Orphan {
			t.Errorf("got %+v, want an orphan", orphan)
		}
		contains(t, l.run(t, "apply"), "no longer describes")
		equal(t, "machines of "+first, machinesOf(first), before)
	})

	t.Run("delete asks, then goes in order", func(t *testing.T) {
		contains(t, l.fail(t, "delete", "--cluster", clusterName, "--yes"), "only a workload cluster")
		doomed := machinesOf(second)
		contains(t, l.fail(t, "delete", "--cluster", second), doomed[0], "refused")
		equal(t, "machines after the refusal", machinesOf(second), doomed)

		contains(t, l.run(t, "delete", "--cluster", second, "--yes"), "the next apply creates it again")
		var order []string
		for _, w := range l.writes(t, clusterName, "kustomizations", "machines") {
			if w.verb == "delete" && slices.Contains([]string{"add-on", "calico", "cluster-ready", doomed[0]}, w.name) && !slices.Contains(order, w.name) {
				order = append(order, w.name)
			}
		}
		equal(t, "the order of deletion", order, []string{"add-on", "calico", "cluster-ready", doomed[0]})
		if err := management.Get(t.Context(), client.ObjectKey{Name: second}, &corev1.Namespace{}); !apierrors.IsNotFound(err) {
			t.Errorf("the namespace is still there: %v", err)
		}
		l.run(t, "delete", "--cluster", first, "--yes", "--abandon-units")
		if left := machinesOf(first); len(left) > 0 {
			t.Errorf("the orphan's machines are left: %v", left)
		}
	})
}
