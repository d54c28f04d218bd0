package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/plan"
)

const (
	controlPlane = clusterName + "-control-plane"
	// hook is a patch that holds a machine in its deletion, or with null lets it go.
	hook = `{"metadata": {"annotations": {"pre-drain.delete.hook.machine.cluster.x-k8s.io/test": %s}}}`
)

// TestPlan bootstraps once, then checks plans against what the real controllers do.
func TestPlan(t *testing.T) {
	l := newLab(t, "testdata/site")
	l.run(t, "bootstrap")
	for _, stage := range []struct {
		name string
		run  func(*testing.T, *lab)
	}{
		{"the defaults of live objects are no change", func(t *testing.T, l *lab) { l.requireEmptyPlan(t) }},
		{"an unreadable object is an error", testUnreadable},
		{"the server's refusal is a blocker, unless the release mends it", testRefusals},
		{"a removed unit is judged by its live settings", testRemovedUnit},
		{"a pause is said, and blocks a change", testPaused},
		{"a new provider is unknown", testProviderUpgrade},
		{"an edit with kubectl is set back", testKubectl},
		{"an edit and a revert in mid-rollout", testMidRollout},
		{"a volume needs consent, and a budget blocks", testWhatIsOnNodes},
		{"a saved plan holds only until something moves", testSavedPlan},
		{"a pool goes only after the gate", testRemovedPool},
	} {
		if !t.Run(stage.name, func(t *testing.T) { stage.run(t, l) }) {
			return
		}
	}
	requireNoSecret(t, "the output", l.everything.String())
}

// plan runs a live plan that must have the detailed exit status.
func (l *lab) plan(t *testing.T, status int, args ...string) *plan.Plan {
	t.Helper()
	return parsePlan(t, l.start(t, "plan", append(args, "-o", "json", "--diff", "--detailed-exitcode")...).wait(t, status))
}

// parsePlan finds the JSON among the warnings.
func parsePlan(t *testing.T, output string) *plan.Plan {
	t.Helper()
	var p plan.Plan
	_, after, _ := strings.Cut("\n"+output, "\n{")
	check(t, json.NewDecoder(strings.NewReader("{"+after)).Decode(&p))
	return &p
}

func (l *lab) requireEmptyPlan(t *testing.T, args ...string) {
	t.Helper()
	contains(t, l.start(t, "plan", append(args, "--diff", "--detailed-exitcode")...).wait(t, 0), "No changes.")
}

func poolOf(t *testing.T, c plan.Cluster, name string) plan.Pool {
	t.Helper()
	i := slices.IndexFunc(c.Pools, func(p plan.Pool) bool { return p.Name == name })
	if i < 0 {
		t.Fatalf("the plan of %s has no pool %s", c.Name, name)
	}
	return c.Pools[i]
}

func blamed(p plan.Pool) []string {
	var paths []string
	for _, c := range p.Causes {
		paths = append(paths, c.Value)
	}
	slices.Sort(paths)
	return paths
}

func equal[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// less returns the names in a that are not in b.
func less(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(name string) bool { return slices.Contains(b, name) })
}

func testUnreadable(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	// This user may do anything, except read a machine's bootstrap settings.
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "short-sighted"}, Rules: []rbacv1.PolicyRule{
		{Verbs: []string{"*"}, Resources: []string{"*"}, APIGroups: []string{
			"", "apps", "cluster.x-k8s.io", "controlplane.cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io", "operator.cluster.x-k8s.io",
			"kustomize.toolkit.fluxcd.io", "source.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io",
		}},
		{Verbs: []string{"*"}, Resources: []string{"kubeadmconfigtemplates"}, APIGroups: []string{"bootstrap.cluster.x-k8s.io"}},
	}}
	check(t, management.Create(t.Context(), role))
	check(t, management.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: "User", Name: role.Name}},
	}))
	output := l.fail(t, "plan", "--kubeconfig", l.kubeconfigAs(t, role.Name))
	contains(t, output, "cannot read KubeadmConfig", "forbidden")
	if strings.Contains(output, "No changes") {
		t.Errorf("a plan was printed:\n%s", output)
	}
}

// widgets is a unit with a namespace, a CRD, and objects that need them. It takes the unit's other keys.
const widgets = `
units:
  widgets:
    %s
    objects:
      namespace: {apiVersion: v1, kind: Namespace, metadata: {name: widgets}}
      map: {apiVersion: v1, kind: ConfigMap, metadata: {name: map, namespace: widgets}}
      kept: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept, namespace: default}}
      widget: {apiVersion: example.net/v1, kind: Widget, metadata: {name: one, namespace: widgets}}
      crd:
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: widgets.example.net}
        spec:
          group: example.net
          scope: Namespaced
          names: {kind: Widget, plural: widgets}
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func testRefusals(t *testing.T, l *lab) {
	whole := valuesFile(t, widgets, "enabled: true")
	if p := l.plan(t, 2, "-f", whole); p.Summary.UnitsChanged != 1 {
		t.Errorf("got %+v, want one new unit", p.Summary)
	}
	for set, want := range map[string]string{
		"units.widgets.objects.crd=null":                                      `no matches for kind "Widget"`,
		"units.widgets.objects.crd=null,units.widgets.objects.namespace=null": `namespaces "widgets" not found`,
		"units.widgets.objects.kept.metadata.generateName=Not_A_Name":         "Invalid value",
		"units.widgets.objects.kept.dat.key=value":                            `unknown field "dat"`,
	} {
		contains(t, l.fail(t, "apply", "-f", whole, "--set", set), "Blocked", want, "nothing was changed")
	}
	if l.api(t, clusterName).get(kustomizations, "widgets") != nil {
		t.Error("a blocked plan was applied")
	}
}

func testRemovedUnit(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	added := valuesFile(t, widgets, "enabled: true")
	l.run(t, "apply", "-f", added)
	l.requireEmptyPlan(t, "-f", added)
	kept := configMaps.named("kept")
	kept.SetNamespace("default")
	check(t, management.Patch(t.Context(), kept, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}}}`))))

	removed := valuesFile(t, widgets, "enabled: false\n    kustomization_spec: {prune: false}")
	var pruned []string
	for _, o := range l.plan(t, 3, "-f", removed).Clusters[0].Units[0].Pruned {
		pruned = append(pruned, fmt.Sprint(o.Kind, " ", o.Grave))
	}
	equal(t, "pruned", pruned, []string{"CustomResourceDefinition true", "Namespace true", "ConfigMap false", "Widget false"})
	contains(t, l.fail(t, "apply", "-f", removed), "two steps", "refused", "deletes CRDs")
	if management.get(kustomizations, "widgets") == nil {
		t.Fatal("the unit was removed without consent")
	}
	l.run(t, "apply", "-f", removed, "--allow-replace")
	check(t, management.Get(t.Context(), client.ObjectKeyFromObject(kept), kept))
	l.requireEmptyPlan(t)
}

func testPaused(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	management.patch(clusters, clusterName, `{"spec": {"paused": true}}`)
	contains(t, l.run(t, "plan"), "is paused")
	if p := l.plan(t, 1, "--set", "cluster_domain=other"); len(p.Clusters[0].Blockers) != 1 || p.Clusters[0].Blockers[0].Code != "paused" {
		t.Errorf("got blockers %v", p.Clusters[0].Blockers)
	}
	management.patch(clusters, clusterName, `{"spec": {"paused": null}}`)
}

func testProviderUpgrade(t *testing.T, l *lab) {
	const upgrade = "units.cabpk.version=v1.14.9"
	if p := l.plan(t, 3, "--set", upgrade); p.Summary.MachinesUnknown != 5 || poolOf(t, p.Clusters[0], "workers").Action != plan.Unknown {
		t.Errorf("got %+v", p.Summary)
	}
	contains(t, l.fail(t, "apply", "--set", upgrade), "refused")
}

func (a api) poolMachines(pool string) []string {
	a.t.Helper()
	if pool == "control-plane" {
		return a.names(machines, client.HasLabels{"cluster.x-k8s.io/control-plane"})
	}
	return a.names(machines, client.MatchingLabels{"cluster.x-k8s.io/deployment-name": clusterName + "-" + pool})
}

func testKubectl(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	// The release has no failure domain, so only Flux's takeover of kubectl's fields removes it.
	s, original := l.standing(t), management.poolMachines("workers")
	check(t, management.kubectl(machineDeployments, clusterName+"-workers", `{"spec": {"template": {"spec": {"failureDomain": "by-hand"}}}}`))
	check(t, management.kubectl(machineDeployments, clusterName+"-extra", `{"spec": {"replicas": 2}}`))
	// Until its old MachineSet is scaled down, that would make the machine again.
	s.requireHeld(t, "workers")
	check(t, management.Delete(t.Context(), machines.named(original[0])))
	l.awaitSuccessor(t, original[0])
	edited := management.poolMachines("workers")

	p := l.plan(t, 3).Clusters[0]
	workers, extra := poolOf(t, p, "workers"), poolOf(t, p, "extra")
	equal(t, "machines to replace", workers.Machines, edited)
	contains(t, fmt.Sprint(workers.Reasons), "failureDomain", "by hand")
	if workers.Replace != 1 || extra.Delete != 1 || poolOf(t, p, "control-plane").Action != plan.None {
		t.Errorf("got %+v", p.Pools)
	}
	before := management.names(machines)
	l.run(t, "apply", "--allow-replace")
	if gone := less(before, management.names(machines)); len(gone) != 2 || !slices.Contains(gone, edited[0]) {
		t.Errorf("gone: %v, want %v and one of extra", gone, edited)
	}
	l.requireEmptyPlan(t)
}

func testMidRollout(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	const (
		first  = "cluster.etcd.snapshot-count"
		second = "cluster.control_plane.kubelet_extra_args.v"
	)
	original := management.poolMachines("control-plane")
	for _, name := range original {
		management.patch(machines, name, fmt.Sprintf(hook, `"hold"`))
	}
	apply := l.start(t, "apply", "--set", first+"=5000", "--allow-replace")
	var held []string
	apply.until(t, "the first machine is held in its deletion", func() bool {
		held = slices.DeleteFunc(slices.Clone(original), func(name string) bool { return management.get(machines, name).GetDeletionTimestamp() == nil })
		return len(held) == 1
	})
	contains(t, l.fail(t, "apply"), "another coppice command", "Nothing was changed")
	check(t, apply.cmd.Process.Signal(syscall.SIGINT))
	apply.wait(t, 1)
	old, fresh := less(original, held), less(management.poolMachines("control-plane"), original)

	same := l.plan(t, 3, "--set", first+"=5000").Clusters[0]
	contains(t, fmt.Sprint(same.Notes), "already rolling")
	equal(t, "machines with no further edit", same.Pools[0].Machines, old)
	equal(t, "causes with no further edit", blamed(same.Pools[0]), []string{first})

	edited := l.plan(t, 3, "--set", first+"=5000,"+second+"=4").Clusters[0].Pools[0]
	equal(t, "machines after a further edit", edited.Machines, slices.Sorted(slices.Values(slices.Concat(old, fresh))))
	equal(t, "causes after a further edit", blamed(edited), []string{second, first})

	reverted := l.plan(t, 3).Clusters[0].Pools[0]
	equal(t, "machines after a revert", reverted.Machines, fresh)
	equal(t, "causes after a revert", blamed(reverted), []string{first})
	apply = l.start(t, "apply", "--allow-replace")
	apply.until(t, "the revert has reached the control plane", func() bool {
		plane := management.get(controlPlanes, controlPlane)
		return field(plane, "spec.kubeadmConfigSpec.clusterConfiguration.etcd") == nil
	})
	// Flux at times loses this write at a revert. Here it always does.
	check(t, management.Status().Patch(t.Context(), kustomizations.named("cert-manager"),
		client.RawPatch(types.MergePatchType, []byte(`{"status": {"lastAppliedRevision": "sha256:reverted"}}`))))
	for _, name := range original {
		management.patch(machines, name, fmt.Sprintf(hook, "null"))
	}
	apply.wait(t, 0)
	now := management.poolMachines("control-plane")
	equal(t, "machines that survive", less(now, less(now, slices.Concat(original, fresh))), old)
	l.requireEmptyPlan(t)
}

func testSavedPlan(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	const edit = "cluster.machine_deployments.workers.kubelet_extra_args.v=2"
	saved := filepath.Join(t.TempDir(), "saved.plan")
	before := management.names(machines)
	contains(t, l.fail(t, "apply", "--set", edit), "1 machine will be replaced", "refused")

	l.run(t, "plan", "--set", edit, "--out", saved)
	content, err := os.ReadFile(saved)
	check(t, err)
	requireNoSecret(t, "the saved plan", string(content))
	contains(t, l.fail(t, "apply", "--set", edit+"0", "--plan", saved), "the site has changed")
	management.patch(machineDeployments, clusterName+"-extra", `{"metadata": {"labels": {"moved": "on"}}}`)
	contains(t, l.fail(t, "apply", "--set", edit, "--plan", saved), "the cluster has changed")
	equal(t, "machines after refusals", management.names(machines), before)

	workers := management.poolMachines("workers")
	l.run(t, "plan", "--set", edit, "--out", saved)
	contains(t, l.run(t, "apply", "--set", edit, "--plan", saved), "as planned: "+workers[0])
	equal(t, "gone", less(before, management.names(machines)), workers)
	contains(t, l.fail(t, "apply", "--set", edit, "--plan", saved), "stale")

	// Removing the key replaces the worker again. Meanwhile someone deletes a machine that no plan names.
	workers, bystander := management.poolMachines("workers"), management.poolMachines("extra")[0]
	equal(t, "causes", blamed(poolOf(t, l.plan(t, 3).Clusters[0], "workers")), []string{"cluster.machine_deployments.workers.kubelet_extra_args.v"})
	management.patch(machines, workers[0], fmt.Sprintf(hook, `"hold"`))
	apply := l.start(t, "apply", "--allow-replace")
	apply.until(t, "the worker is going", func() bool { return management.get(machines, workers[0]).GetDeletionTimestamp() != nil })
	check(t, management.Delete(t.Context(), machines.named(bystander)))
	management.patch(machines, workers[0], fmt.Sprintf(hook, "null"))
	contains(t, apply.wait(t, 1), "THE PLAN DID NOT NAME: "+bystander)
}

func testRemovedPool(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	const removal = "cluster.machine_deployments.extra=null"
	before, doomed := management.names(machines), management.poolMachines("extra")
	contains(t, l.fail(t, "apply", "--set", removal), "1 machine will be deleted", doomed[0], "refused")
	equal(t, "machines after the refusal", management.names(machines), before)

	l.run(t, "apply", "--set", removal, "--allow-replace")
	equal(t, "gone", less(before, management.names(machines)), doomed)
	if templates := management.names(configTemplates); len(templates) != 1 {
		t.Errorf("templates are left: %v", templates)
	}
	l.requireEmptyPlan(t, "--set", removal)
}
