package e2e

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/watch"
)

func testHalted(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	for _, halt := range []struct {
		kind                 kind
		name, field, message string
	}{
		{clusters, clusterName, "paused", "is paused"},
		{kustomizations, "calico", "suspend", "is suspended"},
	} {
		management.patch(halt.kind, halt.name, `{"spec": {"`+halt.field+`": true}}`)
		contains(t, l.fail(t, "apply", "--set", "units.calico.labels.new=label"), halt.message)
		contains(t, l.run(t, "apply"), halt.message, "No changes")
		if field(management.get(halt.kind, halt.name), "spec."+halt.field) != true {
			t.Errorf("spec.%s was lifted", halt.field)
		}
		management.patch(halt.kind, halt.name, `{"spec": {"`+halt.field+`": null}}`)
	}
	testPausedWithKubectl(t, l)
}

// twoUnits makes second depend on first, which is ready only once the test has made the ConfigMap gate-VERSION.
const twoUnits = `
units:
  first:
    enabled: true
    kustomization_spec:
      wait: false
      healthChecks: [{apiVersion: v1, kind: ConfigMap, namespace: sylva-system, name: gate-%[1]s}]
    objects:
      map: {apiVersion: v1, kind: ConfigMap, metadata: {name: first, namespace: sylva-system}, data: {version: %[1]s}}
  second:
    enabled: true
    depends_on: {first: true}
    objects:
      map: {apiVersion: v1, kind: ConfigMap, metadata: {name: second, namespace: sylva-system}, data: {version: %[1]s}}
`

func testOrder(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	version := func(unit string) any { return field(management.get(configMaps, unit), "data.version") }
	blocked := func() bool { return watch.Flux(management.get(kustomizations, "second")).Phase == watch.Blocked }
	check(t, management.Create(t.Context(), configMaps.named("gate-one")))
	l.run(t, "apply", "-f", valuesFile(t, twoUnits, "one"))

	// Both units are Ready from the previous release as this one begins.
	two := valuesFile(t, twoUnits, "two")
	apply := l.start(t, "apply", "-f", two)
	apply.until(t, "first has its new content", func() bool { return version("first") == "two" && blocked() })
	management.patch(kustomizations, "second", `{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "meanwhile"}}}`)
	apply.until(t, "second has been reconciled again", blocked)
	apply.until(t, "apply waits for first alone", func() bool { return strings.Contains(apply.String(), "waiting for unit first\n") })
	if !apply.running() || version("second") != "one" {
		t.Fatalf("with first not ready, second is at %v, and apply is running: %t", version("second"), apply.running())
	}
	check(t, management.Create(t.Context(), configMaps.named("gate-two")))
	apply.wait(t, 0)
	if version("second") != "two" {
		t.Errorf("apply ended with second at %v", version("second"))
	}

	// Nothing but the reconcile request tells an unchanged release from the last one.
	management.patch(configMaps, "second", `{"data": {"version": "drifted"}}`)
	l.run(t, "apply", "-f", two)
	if version("second") != "two" {
		t.Errorf("apply ended with second at %v", version("second"))
	}

	l.run(t, "apply")
	var removed []string
	for _, w := range l.writes(t, clusterName, "kustomizations") {
		if w.verb == "delete" {
			removed = append(removed, w.name)
		}
	}
	if !slices.Equal(removed, []string{"second", "first"}) || version("first") != nil {
		t.Errorf("removed %v, want second and then first, with their objects", removed)
	}
	if sources := management.names(ociRepositories, client.HasLabels{release.ClusterLabel}); len(sources) != 1 {
		t.Errorf("sources are left: %v", sources)
	}
	l.requirePivoted(t, 5)
}

// oneUnit takes whether the unit is suspended, and a field that only the API server judges.
const oneUnit = `
units:
  only:
    enabled: true
    suspend: %t
    objects:
      map: {apiVersion: v1, kind: ConfigMap, metadata: {name: only, namespace: sylva-system, generateName: %s}, data: {key: value}}
`

func testRepair(t *testing.T, l *lab) {
	// With a substitution, plan cannot try the object out, and only Flux finds the mistake.
	const unseen = "units.only.kustomization_spec.postBuild.substitute.any=thing"
	contains(t, l.fail(t, "apply", "-f", valuesFile(t, oneUnit, false, "not a name"), "--set", unseen), "unit only failed", "not a name", "Nothing was removed")
	contains(t, l.run(t, "apply", "-f", valuesFile(t, oneUnit, true, "name")), "not waiting for unit only")
	l.run(t, "apply", "-f", valuesFile(t, oneUnit, false, "name"))
	if field(l.api(t, clusterName).get(configMaps, "only"), "data.key") != "value" {
		t.Error("apply ended before the repair")
	}
}

// fewerKeys removes a secret file, and a field that was applied before the move.
const fewerKeys = "{cluster: {additional_files: null}, ntp: {enabled: false}}"

func testRollout(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	ofClusterUnit := client.MatchingLabels{release.UnitLabel: release.ClusterUnit}
	old := map[kind][]string{machines: management.names(machines), configTemplates: management.names(configTemplates)}
	oldSecrets := management.names(secrets, ofClusterUnit)
	hasNTP := func() bool { return field(&management.list(controlPlanes)[0], "spec.kubeadmConfigSpec.ntp") != nil }
	hadNTP := hasNTP()

	contains(t, l.run(t, "apply", "-f", valuesFile(t, fewerKeys), "--allow-replace"), "old to go")

	if !hadNTP || hasNTP() {
		t.Errorf("the control plane had NTP: %t, and has it: %t", hadNTP, hasNTP())
	}
	for k, before := range old {
		after := management.names(k)
		if len(after) != len(before) || slices.ContainsFunc(after, func(name string) bool { return slices.Contains(before, name) }) {
			t.Errorf("%s: were %v, and are %v", k, before, after)
		}
	}
	if now := management.names(secrets, ofClusterUnit); len(now) >= len(oldSecrets) {
		t.Errorf("the cluster unit's Secrets were %v, and are %v", oldSecrets, now)
	}
}

func testPoolDeletion(t *testing.T, l *lab) {
	management := l.api(t, clusterName)
	site, _, err := render.Load(t.Context(), l.site, render.Options{
		Files: []string{valuesFile(t, fewerKeys)},
		Sets:  []string{"cluster.machine_deployments.extra=null"},
	})
	check(t, err)
	own, err := l.box.Registry(t.Context())
	check(t, err)
	reg, err := registry.New(own)
	check(t, err)
	direct, err := kube.Connect(management.config)
	check(t, err)
	salt, err := live.Salt(t.Context(), direct, site.Management().Namespace)
	check(t, err)
	salted, err := site.Management().WithSalt(salt)
	check(t, err)
	for _, named := range [][]string{nil, {"extra"}} {
		var approval deploy.Approval
		for _, name := range named {
			approval.Pools = append(approval.Pools, plan.Pool{Name: name, Action: plan.Delete})
		}
		check(t, deploy.Apply(t.Context(), direct, deploy.ApplyOptions{
			Config: management.config, Registry: reg, Release: salted.Release, Approval: approval, Timeout: patience,
		}))
		for k, all := range map[kind]int{machineDeployments: 2, configTemplates: 2, machines: 5} {
			if got := management.names(k); len(got) != all-len(named) {
				t.Errorf("after deleting %v, there are %v", named, got)
			}
		}
	}
}
