package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/plan"
)

const (
	plainCluster = "cluster: {k8s_version: v1.34.3}\n"

	appNamespace  = "app: {apiVersion: v1, kind: Namespace, metadata: {name: app}},"
	edgeNamespace = "edge: {apiVersion: v1, kind: Namespace, metadata: {name: edge}},"
	volumeClaim   = "data: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: app}, spec: {storageClassName: fast, resources: {requests: {storage: 2Gi}}}},"
	ownSecret     = "key: {apiVersion: v1, kind: Secret, metadata: {name: key, namespace: default}, stringData: {key: made-up}},"
	chart         = `enabled: true, version: 1.0.0, helm_repo_url: "https://charts.example.net", helm_secret_values: {token: made-up}, helmrelease_spec: {chart: {spec: {chart: db}}}`
)

// unit returns a line of values for a unit that has objects.
func unit(name string, objects ...string) string {
	return fmt.Sprintf("  %s: {enabled: true, objects: {%s}}\n", name, strings.Join(objects, " "))
}

// siteOf writes a site with a workload cluster, edge. Each string holds the units of one cluster.
func siteOf(t *testing.T, management, edge, settings string) string {
	t.Helper()
	values := func(units string) string { return plainCluster + "units:\n  kyverno: {enabled: false}\n" + units }
	return files{"values.yaml": values(management), "workload-clusters/edge/values.yaml": values(edge), "coppice.yaml": "{" + settings + "}"}.write(t)
}

// fates writes what goes, with ! if it needs consent, and what is kept, with how.
func fates(p *plan.Plan) string {
	var all []string
	for _, c := range p.Clusters {
		for _, u := range c.Units {
			for _, o := range u.Pruned {
				if o.Grave {
					all = append(all, "!"+o.String())
				} else if o.Direct {
					all = append(all, "a Secret of coppice's")
				} else if !strings.HasSuffix(o.Kind, "Repository") {
					all = append(all, o.String())
				}
			}
			for _, o := range u.Kept {
				if !strings.HasSuffix(o.Kind, "Repository") {
					all = append(all, fmt.Sprint(o.How, " ", o.Kind))
				}
			}
		}
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}

// onEachCluster plans an edit of the units of the management cluster, then of the workload cluster.
func onEachCluster(t *testing.T, before, beforeSets, after, afterSets, want string) {
	t.Helper()
	settings := func(sets string) string { return strings.ReplaceAll(sets, "@", "units.a.") }
	r := offline(t, load(t, siteOf(t, before, "", ""), settings(beforeSets)), load(t, siteOf(t, after, "", ""), settings(afterSets)), "")
	requireFates(t, r, strings.ReplaceAll(want, "$NS", "sylva-system"))
	if beforeSets+afterSets == "" {
		r = offline(t, load(t, siteOf(t, "", before, ""), ""), load(t, siteOf(t, "", after, ""), ""), "")
		requireFates(t, r, strings.ReplaceAll(want, "$NS", "edge"))
	}
}

func requireFates(t *testing.T, r *Result, want string) {
	t.Helper()
	if got := fates(&r.Plan); got != want || r.Summary.Blockers > 0 || r.NeedsConsent() != strings.Contains(want, "!") {
		t.Errorf("got  %s\nwant %s\nwith consent %t and %d blockers", got, want, r.NeedsConsent(), r.Summary.Blockers)
	}
}

func TestAMovedObjectIsHandedOver(t *testing.T) {
	both := unit("a", appNamespace, volumeClaim)
	onEachCluster(t, both, "", unit("a", volumeClaim)+unit("b", appNamespace), "", "shield Namespace")
	onEachCluster(t, both, "", unit("renamed", appNamespace, volumeClaim), "", "shield Namespace; shield PersistentVolumeClaim")
	onEachCluster(t, unit("a", ownSecret), "", unit("b", ownSecret), "", "")

	hosted := strings.Replace(unit("b", volumeClaim), "enabled", "runs_on: management, enabled", 1)
	before := load(t, siteOf(t, unit("a", volumeClaim), "", ""), "")
	requireFates(t, offline(t, before, load(t, siteOf(t, "", hosted, ""), ""), "management-cluster"), "shield PersistentVolumeClaim")
	// The same name on another cluster is another object.
	requireFates(t, offline(t, before, load(t, siteOf(t, "", unit("b", volumeClaim), ""), ""), ""), "!PersistentVolumeClaim app/data")
}

func TestAVolumeUnderANewNameIsARemoval(t *testing.T) {
	const lost = "!PersistentVolumeClaim app/data"
	a := unit("a", volumeClaim)
	with := func(spec, objects string) string {
		return strings.Replace(unit("a", objects), "enabled", "kustomization_spec: {"+spec+"}, enabled", 1)
	}
	variable := strings.Replace(volumeClaim, "name: data", `name: "${NAME}"`, 1)
	for _, tc := range []struct{ name, before, after, want string }{
		{"its namespace", a, strings.Replace(a, "namespace: app", "namespace: other", 1), lost},
		{"targetNamespace", a, with("targetNamespace: other", volumeClaim), lost},
		{"the targetNamespace that it is in", a, with("targetNamespace: app", volumeClaim), ""},
		{"namePrefix", a, with("namePrefix: new-", volumeClaim), lost},
		{"a prefix that is written out", with("namePrefix: da", strings.Replace(volumeClaim, "name: data", "name: ta", 1)), a, ""},
		{"a patch", a, with(`patches: [{target: {name: data}, patch: '[{"op": "replace", "path": "/metadata/name", "value": "new"}]'}]`, volumeClaim), lost},
		{"a patch that drops it", a, with(`patches: [{target: {name: data}, patch: '{$patch: delete, kind: Any, metadata: {name: any}}'}]`, volumeClaim), lost},
		{"a variable", with("postBuild: {substitute: {NAME: data}}", variable), with("postBuild: {substitute: {NAME: new}}", variable), lost},
		{"a forced change", a, with("force: true", strings.Replace(volumeClaim, "fast", "slow", 1)), lost},
		{"a field that is dropped by force", a, with("force: true", strings.Replace(volumeClaim, "storageClassName: fast, ", "", 1)), lost},
		{"forced growth", a, with("force: true", strings.Replace(volumeClaim, "2Gi", "10Gi", 1)), ""},
	} {
		t.Run(tc.name, func(t *testing.T) { onEachCluster(t, tc.before, "", tc.after, "", tc.want) })
	}
}

func TestVariablesCountAsTheSiteLeavesThem(t *testing.T) {
	const variables = "names: {apiVersion: v1, kind: ConfigMap, metadata: {name: names, namespace: edge}, data: {NAME: data}},"
	user := strings.Replace(unit("a", strings.Replace(volumeClaim, "name: data", `name: "${NAME:=plain}"`, 1)), "enabled",
		"kustomization_spec: {postBuild: {substitute: {OTHER: x}, substituteFrom: [{kind: ConfigMap, name: names, optional: true}]}}, enabled", 1)
	held := unit("names", variables)
	hosted := strings.Replace(held, "enabled", "runs_on: management, enabled", 1)
	const lost = "!PersistentVolumeClaim app/data"
	for _, tc := range []struct{ name, management, edge, managementAfter, edgeAfter, want string }{
		{"another cluster's unit keeps them", held, "", held, "", ""},
		{"it changes them", held, "", strings.Replace(held, "NAME: data", "NAME: new", 1), "", lost},
		{"it drops them", held, "", "", "", lost + "; ConfigMap edge/names"},
		{"the cluster's own unit drops them", "", hosted, "", "", lost + "; ConfigMap edge/names"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			requireFates(t, offline(t, load(t, siteOf(t, tc.management, user+tc.edge, ""), ""), load(t, siteOf(t, tc.managementAfter, user+tc.edgeAfter, ""), ""), ""), tc.want)
		})
	}
}

func TestANamespaceThatIsStillNeededBlocks(t *testing.T) {
	for _, tc := range []struct{ name, before, after, locked, want string }{
		{"by a cluster", unit("a", edgeNamespace), "", "", "removes-machines"},
		{"by a locked cluster", unit("a", edgeNamespace), "", "edge", "removes-machines locked"},
		{"by a locked pool", unit("a", edgeNamespace), "", "edge/control-plane", "removes-machines locked"},
		{"by another unit", unit("a", appNamespace) + unit("b", volumeClaim), unit("b", volumeClaim), "", "still-needed"},
	} {
		settings := "locked: [" + tc.locked + "]"
		r := offline(t, load(t, siteOf(t, tc.before, "", settings), ""), load(t, siteOf(t, tc.after, "", settings), ""), "management-cluster")
		if got := codes(r.Clusters[0]); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestALockCoversWhatNeedsConsent(t *testing.T) {
	const configMap = "map: {apiVersion: v1, kind: ConfigMap, metadata: {name: map, namespace: default}},"
	for before, want := range map[string]string{unit("a", volumeClaim): "locked", unit("a", ownSecret): "locked", "  longhorn: {enabled: true}\n": "locked", unit("a", configMap): ""} {
		r := offline(t, load(t, siteOf(t, "", before, "locked: [edge]"), ""), load(t, siteOf(t, "", "", "locked: [edge]"), ""), "")
		if got := codes(*r.Cluster("edge")); got != want {
			t.Errorf("without %s got %q, want %q", before, got, want)
		}
	}
	const management = "locked: [management-cluster]"
	hosted := strings.Replace(unit("a", volumeClaim), "enabled", "runs_on: management, enabled", 1)
	if r := offline(t, load(t, siteOf(t, "", hosted, management), ""), load(t, siteOf(t, "", "", management), ""), "edge"); codes(r.Clusters[0]) != "locked" {
		t.Errorf("a workload cluster's unit may take a volume from the locked management cluster: %v", r.Clusters[0].Blockers)
	}
}

func TestConsentIsForOneClustersObject(t *testing.T) {
	a := unit("a", volumeClaim)
	before := load(t, siteOf(t, a, a, ""), "")
	one, other := offline(t, before, load(t, siteOf(t, "", a, ""), ""), ""), offline(t, before, load(t, siteOf(t, a, "", ""), ""), "")
	if one.Covers(&other.Plan) == nil {
		t.Error("consent to the management cluster's volume covers the workload cluster's")
	}
}

func TestASecretGoesOnlyByItsPruneSettings(t *testing.T) {
	a, db := unit("a", ownSecret), "  a: {"+chart+"}\n"
	spared := strings.Replace(a, "namespace: default", "namespace: default, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}", 1)
	const keeps = "@kustomization_spec.prune=false"
	onEachCluster(t, a, "", unit("a"), "", "!Secret default/key")
	onEachCluster(t, a, "", "", "", "!Secret default/key")
	onEachCluster(t, spared, "", unit("a"), "", "disown Secret")
	onEachCluster(t, a, "", unit("a"), keeps, "disown Secret")
	onEachCluster(t, a, keeps, "", "", "disown Secret")
	// A name that only looks like one of coppice's is the user's.
	onEachCluster(t, strings.Replace(a, "name: key", "name: key-2024010100", 1), "", strings.Replace(a, "name: key", "name: key-2025010100", 1), "", "!Secret default/key-2024010100")

	onEachCluster(t, db, keeps, db, keeps+" @helm_secret_values.token=other", "a Secret of coppice's")
	onEachCluster(t, db, "", "", "", "HelmRelease $NS/a; a Secret of coppice's")
	onEachCluster(t, db, keeps, "", "", "disown Secret")
}

func TestRemovingTheNetworkOrStorageNeedsConsent(t *testing.T) {
	for _, name := range []string{"calico", "metallb", "ingress-nginx", "traefik", "sriov-network-operator", "longhorn", "local-path-provisioner"} {
		dir := files{"values.yaml": plainCluster}.write(t)
		r := offline(t, load(t, dir, "units."+name+".enabled=true"), load(t, dir, "units."+name+".enabled=false"), "")
		if got := fates(&r.Plan); !strings.Contains(got, "!HelmRelease sylva-system/"+name) {
			t.Errorf("without %s, got %s", name, got)
		}
	}
	onEachCluster(t, "  a: {"+strings.Replace(chart, "chart: db", "chart: cilium", 1)+"}\n", "", "", "", "!HelmRelease $NS/a; a Secret of coppice's")
}

func TestMultusIsNeverPruned(t *testing.T) {
	onEachCluster(t, "  multus: {enabled: true}\n", "", "", "", "")
	onEachCluster(t, "  multus: {enabled: true, kustomization_spec: {prune: true}}\n", "", "", "", "shield HelmRelease")
}

func TestAChartThatHelmWouldUninstallIsARemoval(t *testing.T) {
	const reinstalled = "!HelmRelease $NS/a"
	db := "  a: {" + chart + "}\n"
	for sets, want := range map[string]string{
		"targetNamespace=other": reinstalled, "storageNamespace=other": reinstalled, "releaseName=other": reinstalled, "chart.spec.chart=other": reinstalled,
		"chart.spec.chart=other @helmrelease_spec.upgrade.chartNameChangeStrategy=InPlaceUpdate": "",
		"targetNamespace=sylva-system": "", "releaseName=a": "", "chart.spec.version=2.0.0": "",
	} {
		t.Run(sets, func(t *testing.T) { onEachCluster(t, db, "", db, "@helmrelease_spec."+sets, want) })
	}
	const own = "db: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: db, namespace: default}, spec: {targetNamespace: %s, chart: {spec: {chart: db}}}},"
	onEachCluster(t, unit("a", fmt.Sprintf(own, "one")), "", unit("b", fmt.Sprintf(own, "other")), "", "!HelmRelease default/db; shield HelmRelease")
	renamed := "  b: {" + strings.Replace(chart, "{chart: {spec", "{releaseName: a, chart: {spec", 1) + "}\n"
	onEachCluster(t, db, "", renamed, "", "HelmRelease $NS/a; a Secret of coppice's; suspend HelmRelease")
}
