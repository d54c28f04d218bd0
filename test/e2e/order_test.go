package e2e

import (
	"slices"
	"strings"
	"testing"
)

// withOpenSSH is more of smallSite on OpenStack, so that a later apply can close SSH.
const withOpenSSH = "  capo: {ssh_allowed_cidrs: [0.0.0.0/0]}\n"

// requireUnitsAroundRoll is requireRollAsPlanned on OpenStack. The same apply upgrades the network and storage, and closes SSH.
func (l *lab) requireUnitsAroundRoll(t *testing.T, args []string) (edited []string) {
	t.Helper()
	const storage, refused = "cinder-csi", "openstack.storageClass.type=hdd"
	contains(t, l.fail(t, "plan", append([]string{"--set", refused}, args...)...), "unit "+storage, "cannot change", "immutable")

	seen := len(l.writes(t, clusterName, "machines", "kustomizations"))
	const edits = "{units: {calico: {version: v3.99.0}, cinder-csi: {version: 9.0.0}}, cluster: {capo: {ssh_allowed_cidrs: []}}}"
	edited = slices.Concat(args, []string{"-f", valuesFile(t, edits)})
	l.requireRollAsPlanned(t, edited)

	management := l.api(t, clusterName)
	applied := management.get("Kustomization.v1.kustomize.toolkit.fluxcd.io", "cluster")
	source, revision := field(applied, "spec.sourceRef.name"), field(applied, "status.lastAppliedRevision")
	writes := l.writes(t, clusterName, "machines", "kustomizations")[seen:]
	first := func(unit, path string, value any) int {
		i := slices.IndexFunc(writes, func(w write) bool { return w.name == unit && field(w.object, path) == value })
		if i < 0 {
			t.Fatalf("unit %s never had %v as its %s", unit, value, path)
		}
		return i
	}
	if first("calico", "status.lastAppliedRevision", revision) > first("cluster", "spec.sourceRef.name", source) {
		t.Error("the cluster got the release before its network was ready with it")
	}
	if slices.ContainsFunc(writes[first(storage, "spec.sourceRef.name", source):], func(w write) bool {
		return (w.verb == "create" || w.verb == "delete") && strings.HasPrefix(w.name, clusterName)
	}) {
		t.Errorf("a machine came or went after %s had got the release", storage)
	}
	rules, _ := field(management.get("OpenStackCluster.v1beta1.infrastructure.cluster.x-k8s.io", clusterName), "spec.managedSecurityGroups.allNodesSecurityGroupRules").([]any)
	if len(rules) == 0 || slices.ContainsFunc(rules, func(r any) bool { return r.(map[string]any)["name"] == "ssh" }) {
		t.Errorf("SSH is no longer asked for, and the rules are %v", rules)
	}
	return edited
}
