package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
)

const (
	shop       = "shop"
	shopValues = "workload-clusters/shop/values.yaml"

	// The objects of the units, as lines of a map.
	shopNamespace = "shop: {apiVersion: v1, kind: Namespace, metadata: {name: shop}},"
	appNamespace  = "app: {apiVersion: v1, kind: Namespace, metadata: {name: app}},"
	claimIn       = "data: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}},"
	ownSecret     = "%s: {apiVersion: v1, kind: Secret, metadata: {name: %[1]s, namespace: default}, stringData: {key: made-up}},"
)

// removalLab is a management cluster and a workload cluster, whose units each stage rewrites.
type removalLab struct {
	*lab
	judge *judge
	// units are the lines under units: of each values file, by the unit's name.
	units map[string]map[string]string
}

// set writes a unit, or removes it if it has no settings.
func (l *removalLab) set(t *testing.T, file, unit, settings string) {
	t.Helper()
	l.units[file][unit] = ""
	if settings != "" {
		l.units[file][unit] = fmt.Sprintf("  %s: {%s}\n", unit, settings)
	}
	text := smallCluster + "units:\n"
	for _, line := range l.units[file] {
		text += line
	}
	writeFile(t, filepath.Join(l.site, file), text)
}

// holding returns the settings of a unit that comes after others, and has some objects.
func holding(after string, objects ...string) string {
	return fmt.Sprintf("enabled: true, depends_on: {%s}, objects: {%s}", after, strings.Join(objects, " "))
}

// gated returns the settings of a unit that is ready once the management cluster has a ConfigMap.
func gated(name string) string {
	return "enabled: true, objects: {}, kustomization_spec: {timeout: 6m, healthChecks: [{apiVersion: v1, kind: ConfigMap, namespace: default, name: " + name + "}]}"
}

func (l *removalLab) openGate(t *testing.T, name string) {
	t.Helper()
	check(t, l.judge.management.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}))
}

// carryOut plans with an exit status, applies with consent only if that is 3, and has the API servers judge it.
func (l *removalLab) carryOut(t *testing.T, status int) *plan.Plan {
	t.Helper()
	p := l.plan(t, status)
	if status == 3 {
		contains(t, l.fail(t, "apply"), "needs consent", "refused")
		l.run(t, "apply", "--allow-replace")
	} else {
		l.run(t, "apply")
	}
	l.judge.compare(t, savedPlan{Plan: p, status: status}, &editTally{})
	l.requireEmptyPlan(t)
	return p
}

// has returns an object that the API servers had when they last judged, or nil.
func (l *removalLab) has(kind, name string) *stored {
	for _, o := range l.judge.last {
		if o.ref.Kind == kind && o.Name == name {
			return &o
		}
	}
	return nil
}

func claimByHand(namespace, name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}
}

func graveOf(p *plan.Plan) (names []string) {
	for _, ref := range p.Grave() {
		names = append(names, ref.String())
	}
	slices.Sort(names)
	return names
}

const afterStorage = "local-path-provisioner: true"

// TestRemovals checks what plans say is removed against what Flux and the API servers then do.
func TestRemovals(t *testing.T) {
	l := &removalLab{lab: newLab(t, t.TempDir()), units: map[string]map[string]string{"values.yaml": {}, shopValues: {}}}
	claim := fmt.Sprintf(claimIn, "app")
	l.set(t, "values.yaml", "tenants", holding("", shopNamespace))
	l.set(t, "values.yaml", "own-backup", holding("", fmt.Sprintf(ownSecret, "backup-key"))+", kustomization_spec: {prune: false}")
	l.set(t, shopValues, "local-path-provisioner", "enabled: true")
	l.set(t, shopValues, "app", holding(afterStorage, appNamespace, claim))
	l.set(t, shopValues, "own-db", holding(afterStorage, fmt.Sprintf(ownSecret, "db-password")))
	// That is how the released coppice installed it.
	l.set(t, shopValues, "multus", "enabled: true, kustomization_spec: {prune: true}")
	l.run(t, "bootstrap")
	l.run(t, "apply")
	l.judge = newJudge(t, l.lab, shop)
	for _, stage := range []struct {
		name string
		run  func(*testing.T, *removalLab)
	}{
		{"moved objects keep their UIDs, through a killed apply", testHandover},
		{"a cluster's namespace cannot be pruned", testClusterNamespace},
		{"prune settings hold for Secrets, and Multus stays", testKept},
		{"a namespace counts all that is in it, and a Secret needs consent", testPrunedNamespace},
		{"a renamed unit hands its chart over", testRenamedChart},
		{"a map that loses its last key is left empty", testEmptiedMap},
		{"what Flux makes again under force needs consent", testForced},
		{"a variable of another cluster's unit renames a claim", testSharedVariable},
		{"the final check covers a cluster that is not selected", testFinalCheck},
		{"delete names what a cluster's units take along, and leaves what another's has", testDeletion},
	} {
		if !t.Run(stage.name, func(t *testing.T) { stage.run(t, l) }) {
			return
		}
	}
}

func testHandover(t *testing.T, l *removalLab) {
	l.set(t, "values.yaml", "tenants", holding(""))
	l.set(t, "values.yaml", "gate", gated("moved"))
	l.set(t, "values.yaml", "teams", holding("tenants: true, gate: true", shopNamespace))
	l.set(t, shopValues, "app", holding("volumes: true"))
	l.set(t, shopValues, "volumes", holding(afterStorage, appNamespace))
	l.set(t, shopValues, "data", holding("app: true", fmt.Sprintf(claimIn, "app")))
	p := l.plan(t, 2)

	apply := l.start(t, "apply")
	apply.until(t, "the old unit has let the namespace go", func() bool {
		entries, _ := field(l.judge.management.get(kustomizations, "tenants"), "status.inventory.entries").([]any)
		return len(entries) == 0
	})
	apply.kill()
	l.openGate(t, "moved")
	l.run(t, "apply")
	l.judge.compare(t, savedPlan{Plan: p, status: 2}, &editTally{})
	for _, o := range []*stored{l.has("Namespace", shop), l.has("Namespace", "app"), l.has("PersistentVolumeClaim", "data")} {
		if o == nil || o.Annotations["kustomize.toolkit.fluxcd.io/prune"] != "" {
			t.Errorf("an object is gone, or still marked: %+v", o)
		}
	}
	if l.has("ConfigMap", "coppice-handover") != nil {
		t.Error("the record of the handover is left")
	}
}

func testClusterNamespace(t *testing.T, l *removalLab) {
	locks := filepath.Join(l.site, "coppice.yaml")
	writeFile(t, locks, "locked: [shop]")
	l.set(t, "values.yaml", "teams", "")
	contains(t, l.fail(t, "apply", "--allow-replace", "--cluster", clusterName), "Namespace shop", "removes-machines", "shop is locked", "nothing was changed")
	l.set(t, "values.yaml", "teams", holding("", shopNamespace))
	writeFile(t, locks, "locked: []")
}

func testKept(t *testing.T, l *removalLab) {
	l.set(t, "values.yaml", "own-backup", holding("")+", kustomization_spec: {prune: false}")
	l.set(t, shopValues, "multus", "")
	contains(t, l.run(t, "plan"), "Secret default/backup-key, of unit own-backup: its unit does not prune", "Multus is never pruned")
	l.carryOut(t, 2)
	if l.has("Secret", "backup-key") == nil || l.has("HelmRelease", "multus") == nil || l.has("Kustomization", "multus") != nil {
		t.Error("the Secret or Multus is gone, or the unit is still there")
	}
}

func testPrunedNamespace(t *testing.T, l *removalLab) {
	check(t, l.api(t, shop).Create(t.Context(), claimByHand("app", "by-hand")))
	l.judge.last = l.judge.everything(t)
	l.set(t, shopValues, "volumes", holding(afterStorage))
	contains(t, l.fail(t, "plan"), "unit data still has PersistentVolumeClaim app/data", "still-needed")

	l.set(t, shopValues, "data", holding(afterStorage, fmt.Sprintf(claimIn, "default")))
	l.set(t, shopValues, "own-db", "")
	// Now that it prunes, the unit must still leave the Secret that it let go earlier.
	l.set(t, "values.yaml", "own-backup", holding(""))
	equal(t, "what needs consent", graveOf(l.carryOut(t, 3)),
		[]string{"Namespace app", "PersistentVolumeClaim app/by-hand", "PersistentVolumeClaim app/data", "Secret default/db-password"})
}

func testRenamedChart(t *testing.T, l *removalLab) {
	l.set(t, shopValues, "local-path-provisioner", "")
	l.set(t, shopValues, "storage", `enabled: true, version: 0.0.37, helm_repo_url: "https://charts.example.net",
    helmrelease_spec: {releaseName: local-path-provisioner, targetNamespace: kube-system, chart: {spec: {chart: local-path-provisioner}}}`)
	l.set(t, shopValues, "volumes", holding(""))
	l.set(t, shopValues, "data", holding("storage: true", fmt.Sprintf(claimIn, "default")))
	l.carryOut(t, 2)
	if l.has("DaemonSet", "local-path-provisioner") == nil {
		t.Error("the chart was uninstalled")
	}
}

func testEmptiedMap(t *testing.T, l *removalLab) {
	const chart = `enabled: true, version: 1.0.0, helm_repo_url: "https://charts.example.net", helmrelease_spec: {chart: {spec: {chart: tuned}}, values: {resources: {%s}}}`
	l.set(t, "values.yaml", "tuned", fmt.Sprintf(chart, "limits: {cpu: 1}"))
	l.run(t, "apply", "--cluster", clusterName)
	l.set(t, "values.yaml", "tuned", fmt.Sprintf(chart, ""))
	l.run(t, "apply", "--cluster", clusterName)
	if got, isMap := field(l.judge.management.get(helmReleases, "tuned"), "spec.values.resources").(map[string]any); !isMap || len(got) > 0 {
		t.Errorf("the chart's resources are %#v, want an empty map", got)
	}
	l.requireEmptyPlan(t)
}

func testForced(t *testing.T, l *removalLab) {
	const (
		set = `set: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: default},
    spec: {serviceName: %s, replicas: 0, selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}}},`
		force = ", kustomization_spec: {force: true, wait: false}"
	)
	claim := func(name, more string) string {
		return name + strings.NewReplacer("name: data", "name: "+name, "spec: {", "spec: {"+more).Replace(strings.TrimPrefix(fmt.Sprintf(claimIn, "default"), "data"))
	}
	l.set(t, shopValues, "forced", holding("", fmt.Sprintf(set, "one"), claim("classed", "storageClassName: fast, "), claim("same", ""))+force)
	l.set(t, shopValues, "gentle", holding("", claim("marked", ""))+", kustomization_spec: {wait: false}")
	l.run(t, "apply", "--cluster", shop)
	api := l.api(t, shop)
	var owner appsv1.StatefulSet
	check(t, api.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "db"}, &owner))
	owned := claimByHand("default", "owned")
	owned.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&owner, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
	check(t, api.Create(t.Context(), owned))
	check(t, api.Create(t.Context(), claimByHand("default", "adopted")))
	check(t, kube.Patch(t.Context(), api, claimByHand("default", "marked"), kube.Fields{"metadata": kube.Fields{"annotations": kube.Fields{"kustomize.toolkit.fluxcd.io/force": "enabled"}}}))
	l.judge.last = l.judge.everything(t)

	l.set(t, shopValues, "forced", holding("", fmt.Sprintf(set, "other"), claim("classed", ""), claim("same", ""), claim("adopted", "volumeMode: Block, "))+force)
	l.set(t, shopValues, "gentle", holding("", claim("marked", "volumeMode: Block, storageClassName: fast, "))+", kustomization_spec: {wait: false}")
	equal(t, "what needs consent", graveOf(l.carryOut(t, 3)), []string{
		"PersistentVolumeClaim default/adopted", "PersistentVolumeClaim default/classed", "PersistentVolumeClaim default/marked", "PersistentVolumeClaim default/owned",
	})

	l.set(t, shopValues, "gentle", holding("", claim("marked", "storageClassName: fast, "))+", kustomization_spec: {wait: false}")
	contains(t, l.fail(t, "apply", "--cluster", shop), "spec.volumeMode of PersistentVolumeClaim default/marked cannot change")

	// An edit that only Flux finds refused, as of a dropped class, is made once the unit has force.
	l.set(t, shopValues, "gentle", holding("", claim("marked", "volumeMode: Block, "))+", kustomization_spec: {wait: false}")
	apply := l.start(t, "apply", "--cluster", shop)
	apply.until(t, "Flux has failed", func() bool {
		unit := kustomizations.named("gentle")
		return l.judge.management.Get(t.Context(), client.ObjectKey{Namespace: shop, Name: "gentle"}, unit) == nil && strings.Contains(fmt.Sprint(field(unit, "status.conditions")), "immutable")
	})
	apply.kill()
	l.set(t, shopValues, "gentle", holding("", claim("marked", "volumeMode: Block, "))+force)
	equal(t, "what needs consent", graveOf(l.carryOut(t, 3)), []string{"PersistentVolumeClaim default/marked"})
}

func testSharedVariable(t *testing.T, l *removalLab) {
	const names = "names: {apiVersion: v1, kind: ConfigMap, metadata: {name: names, namespace: shop}, data: {NAME: %s}},"
	l.set(t, "values.yaml", "names", holding("", fmt.Sprintf(names, "first")))
	l.set(t, shopValues, "named", holding("", strings.Replace(fmt.Sprintf(claimIn, "default"), "name: data", `name: "${NAME}"`, 1))+
		", kustomization_spec: {wait: false, postBuild: {substituteFrom: [{kind: ConfigMap, name: names}]}}")
	l.run(t, "apply")
	l.set(t, "values.yaml", "names", holding("", fmt.Sprintf(names, "second")))
	equal(t, "what needs consent", graveOf(l.plan(t, 3)), []string{"PersistentVolumeClaim default/first"})
	contains(t, l.fail(t, "apply", "--cluster", clusterName, "--allow-replace"), "shared-variables", "nothing was changed")
	l.set(t, "values.yaml", "names", holding("", fmt.Sprintf(names, "first")))
}

func testFinalCheck(t *testing.T, l *removalLab) {
	l.set(t, "values.yaml", "second-gate", gated("deleted"))
	apply := l.start(t, "apply", "--cluster", clusterName)
	apply.until(t, "the release is delivered", func() bool { return l.judge.management.get(kustomizations, "second-gate") != nil })
	check(t, l.api(t, shop).Delete(t.Context(), &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data"}}))
	l.openGate(t, "deleted")
	contains(t, apply.wait(t, 1), "shop: OBJECTS WERE DELETED THAT THE PLAN DID NOT NAME: PersistentVolumeClaim default/data")
}

func testDeletion(t *testing.T, l *removalLab) {
	shared, own := fmt.Sprintf(claimIn, "default"), "map: {apiVersion: v1, kind: ConfigMap, metadata: {name: of-shop, namespace: default}},"
	l.set(t, shopValues, "hosted", holding("", shared, own, shopNamespace)+", runs_on: management, kustomization_spec: {wait: false}")
	l.run(t, "apply", "--cluster", shop, "--allow-replace")
	l.set(t, "values.yaml", "archive", holding("", shared))

	// That is the first write of a deletion.
	unit := kustomizations.named("cluster")
	unit.SetNamespace(shop)
	check(t, kube.Patch(t.Context(), client.WithFieldOwner(l.judge.management, kube.FieldManager), unit, kube.Fields{"spec": kube.Fields{"suspend": true}}))
	contains(t, l.fail(t, "plan"), "partly deleted", "coppice delete --cluster shop")
	check(t, os.RemoveAll(filepath.Join(l.site, "workload-clusters")))

	// The released coppice kept no record of a lock.
	settings := filepath.Join(l.site, "coppice.yaml")
	record := configMaps.named("coppice-site")
	record.SetNamespace(shop)
	check(t, client.IgnoreNotFound(l.judge.management.Delete(t.Context(), record)))
	writeFile(t, settings, "locked: ["+shop+"]")
	contains(t, l.fail(t, "delete", "--cluster", shop, "--yes"), "is locked")
	check(t, os.Remove(settings))

	output := l.run(t, "delete", "--cluster", shop, "--yes")
	contains(t, output, "also takes ConfigMap default/of-shop")
	var claim corev1.PersistentVolumeClaim
	check(t, l.judge.management.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "data"}, &claim))
	if claim.DeletionTimestamp != nil || len(claim.Annotations) > 0 || strings.Contains(output, "PersistentVolumeClaim") {
		t.Errorf("the claim that the management cluster's unit has too: %+v", claim.ObjectMeta)
	}
}
