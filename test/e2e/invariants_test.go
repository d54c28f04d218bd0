package e2e

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// requirePivoted checks all that a finished bootstrap promises.
func (l *lab) requirePivoted(t *testing.T, machineCount int) {
	t.Helper()
	if l.hasBootstrapCluster(t) {
		t.Error("the bootstrap cluster is still there")
	}
	management := l.api(t, clusterName)
	if cluster := management.get(clusters, clusterName); cluster == nil || field(cluster, "spec.paused") == true {
		t.Errorf("the management cluster does not run its own Cluster: %v", cluster)
	}
	for _, unit := range management.list(kustomizations) {
		if field(&unit, "spec.suspend") == true {
			t.Errorf("unit %s is suspended", unit.GetName())
		}
	}
	if info, err := os.Stat(l.box.ManagementKubeconfigPath()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the kubeconfig is not private: %v, %v", info, err)
	}
	l.requireOriginalMachines(t, machineCount)
	l.requireFluxUntouched(t)
	l.requireDependencyOrder(t)
}

// requireOriginalMachines checks that the machines are the only ones that either API server has ever stored.
func (l *lab) requireOriginalMachines(t *testing.T, count int) {
	t.Helper()
	// providerIDs holds each machine's first provider ID: the host behind the name.
	providerIDs := map[string]string{}
	for _, cluster := range []string{"bootstrap", clusterName} {
		for _, w := range l.writes(t, cluster, "machines") {
			id, _ := field(w.object, "spec.providerID").(string)
			providerIDs[w.name] = cmp.Or(providerIDs[w.name], id)
			if cluster == clusterName && strings.HasPrefix(w.verb, "delete") {
				t.Errorf("machine %s was deleted after the pivot", w.name)
			}
		}
	}
	management := l.api(t, clusterName)
	ever, now := slices.Sorted(maps.Keys(providerIDs)), management.names(machines)
	if len(ever) != count || !slices.Equal(ever, now) {
		t.Errorf("%d machines were ever created, want %d\never: %v\nnow:  %v", len(ever), count, ever, now)
	}
	for _, m := range management.list(machines) {
		if got, first := field(&m, "spec.providerID"), providerIDs[m.GetName()]; got != first {
			t.Errorf("machine %s is %v, and was %s", m.GetName(), got, first)
		}
	}
}

func (l *lab) requireFluxUntouched(t *testing.T) {
	t.Helper()
	writes := l.writes(t, clusterName, "deployments")
	if len(writes) == 0 {
		t.Error("the audit log does not show Flux's Deployments")
	}
	for _, w := range writes {
		if strings.HasPrefix(w.verb, "delete") || w.object.GetGeneration() != 1 {
			t.Errorf("Deployment %s was changed: %s, to generation %d", w.name, w.verb, w.object.GetGeneration())
		}
	}
}

// requireDependencyOrder checks that no unit ever began on a release before all its dependencies had finished it, or a later one:
// a command that is cut between two units leaves the dependency on the new release, and the unit still on the old.
func (l *lab) requireDependencyOrder(t *testing.T) {
	t.Helper()
	for _, cluster := range []string{"bootstrap", clusterName} {
		writes := l.writes(t, cluster, "kustomizations")
		version := func(w write) int {
			n, _ := strconv.Atoi(w.object.GetResourceVersion())
			return n
		}
		slices.SortStableFunc(writes, func(a, b write) int { return version(a) - version(b) })
		attempted, applied, checked := map[string]any{}, map[string]any{}, 0
		// releases are in the order in which the cluster first met them.
		var releases []any
		for _, w := range writes {
			revision := field(w.object, "status.lastAttemptedRevision")
			if revision != nil && !slices.Contains(releases, revision) {
				releases = append(releases, revision)
			}
			if dependencies, _ := field(w.object, "spec.dependsOn").([]any); revision != nil && revision != attempted[w.name] {
				for _, dependency := range dependencies {
					checked++
					if needed := dependency.(map[string]any)["name"].(string); slices.Index(releases, applied[needed]) < slices.Index(releases, revision) {
						t.Errorf("on %s, unit %s began %v while %s was at %v", cluster, w.name, revision, needed, applied[needed])
					}
				}
			}
			attempted[w.name], applied[w.name] = revision, field(w.object, "status.lastAppliedRevision")
		}
		if checked == 0 {
			t.Errorf("the audit log of %s shows no dependency", cluster)
		}
	}
}
