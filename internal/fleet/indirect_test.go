package fleet

import (
	"fmt"
	"strings"
	"testing"
)

func TestAProviderChangesWithWhatItReads(t *testing.T) {
	dir := files{"values.yaml": metalValues() + `
units:
  mine:
    enabled: true
    objects:
      map: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: sylva-system, labels: {provider: core}}, data: {A: a}}
      other: {apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: sylva-system}, data: {A: a}}
`}.write(t)
	const (
		unknown   = "control-plane unknown 0/0/0; md0 unknown 0/0/0; md1 unknown 0/0/0"
		provider  = "units.capi.providers.CoreProvider.spec."
		variables = "units.capi.kustomization_spec.postBuild.substituteFrom[0].kind=ConfigMap,units.capi.kustomization_spec.postBuild.substituteFrom[0].name="
		edit      = " units.mine.objects.map.data.A=b"
	)
	for _, tc := range []struct{ reader, edit, want string }{
		{variables + "settings", edit, unknown},
		{variables + "settings", " units.mine.objects.other.data.A=b", ""},
		{variables + "settings", " units.mine.objects.map=null", unknown},
		{variables + "my-settings units.mine.kustomization_spec.namePrefix=my-", edit, unknown},
		{provider + "fetchConfig.selector.matchLabels.provider=core", edit, unknown},
		{provider + "fetchConfig.selector.matchLabels.provider=another", edit, ""},
		{provider + "additionalManifests.name=settings", edit, unknown},
	} {
		if got := brief(offline(t, load(t, dir, tc.reader), load(t, dir, tc.reader+tc.edit), "").Clusters[0]); got != tc.want {
			t.Errorf("%s with%s: got %q, want %q", tc.reader, tc.edit, got, tc.want)
		}
	}
}

func TestAPlanNamesTheHostsThatAreCleaned(t *testing.T) {
	dir := files{"values.yaml": metalValues()}.write(t)
	const kept = "cluster.baremetal_hosts.host5.bmh_spec.automatedCleaningMode=disabled"
	for _, tc := range []struct{ before, after, want string }{
		{kept, "", "erased before their first machine, or else by `coppice delete`: host5"},
		{"cluster.baremetal_hosts.host5=null", "", "unless it has automatedCleaningMode: disabled: host5"},
		{"cluster.baremetal_hosts.host5=null", kept, ""},
		{"", kept, ""},
	} {
		notes := fmt.Sprint(offline(t, load(t, dir, tc.before), load(t, dir, tc.after), "").Clusters[0].Notes)
		if !strings.Contains(notes, tc.want) || strings.Contains(notes, "erased") != (tc.want != "") {
			t.Errorf("from %q to %q: got %s, want %q", tc.before, tc.after, notes, tc.want)
		}
	}
}

func TestAnOwnerFromAnExportNeedsConsent(t *testing.T) {
	owned := func(object, uid string) string {
		return unit("a", strings.Replace(object, "metadata: {", "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: "+uid+"}], labels: {from: "+uid+"}, ", 1))
	}
	onEachCluster(t, unit("a", volumeClaim), "", owned(volumeClaim, "first"), "", "!PersistentVolumeClaim app/data")
	onEachCluster(t, owned(volumeClaim, "first"), "", owned(volumeClaim, "second"), "", "!PersistentVolumeClaim app/data")
	onEachCluster(t, unit("a", appNamespace), "", owned(appNamespace, "first"), "", "!Namespace app")
	onEachCluster(t, owned(volumeClaim, "first"), "", unit("a", volumeClaim), "", "")
	onEachCluster(t, unit("a", ownSecret), "", owned(ownSecret, "first"), "", "!Secret default/key")
	onEachCluster(t, owned(ownSecret, "first"), "", owned(ownSecret, "first"), "", "")
	onEachCluster(t, unit("a", longhornVolume), "", owned(longhornVolume, "first"), "", "!Volume app/disk")
}

const longhornVolume = `disk: {apiVersion: longhorn.io/v1beta2, kind: Volume, metadata: {name: disk, namespace: app}, spec: {size: "1"}}`

func TestAnyMetadataIsAChangeOffline(t *testing.T) {
	for _, object := range []string{ownSecret, volumeClaim} {
		plain := load(t, siteOf(t, unit("a", object), "", ""), "")
		held := load(t, siteOf(t, unit("a", strings.Replace(object, "metadata: {", "metadata: {finalizers: [example.net/keep], ", 1)), "", ""), "")
		if !offline(t, plain, held, "").Clusters[0].Changes() || !offline(t, held, plain, "").Clusters[0].Changes() {
			t.Errorf("a finalizer is no change of %s", object)
		}
	}
}

func TestUnderForceAnyEditMayBeRefused(t *testing.T) {
	const force = "units.a.kustomization_spec.force=true"
	for _, tc := range []struct{ object, from, to string }{
		{volumeClaim, "metadata: {", "metadata: {finalizers: [keep], "},
		{volumeClaim, "metadata: {", "metadata: {resourceVersion: '7', "},
		{volumeClaim, "spec: {", "spec: {selector: {}, "},
		{longhornVolume, "spec: {", "spec: {frontend: none-such, "},
	} {
		before, after := siteOf(t, unit("a", tc.object), "", ""), siteOf(t, unit("a", strings.Replace(tc.object, tc.from, tc.to, 1)), "", "")
		if limits := fmt.Sprint(offline(t, load(t, before, force), load(t, after, force), "").Clusters[0].Limits); !strings.Contains(limits, "it has force") {
			t.Errorf("with %q: got the limits %s", tc.to, limits)
		}
	}
}

func TestARequestToFluxInTheValuesIsAChange(t *testing.T) {
	dir := siteOf(t, unit("a", volumeClaim), "", "")
	const request = `units.a.objects.data.metadata.annotations.reconcile\.fluxcd\.io/requestedAt=`
	for _, sides := range [][2]string{{"", request + "now"}, {request + "now", request + "later"}, {request + "now", ""}} {
		if r := offline(t, load(t, dir, sides[0]), load(t, dir, sides[1]), ""); !r.Clusters[0].Changes() {
			t.Errorf("from %q to %q is no change", sides[0], sides[1])
		}
	}
}

func TestAnEditThatMayEraseAVolumeNeedsConsent(t *testing.T) {
	volume := func(spec string) string {
		return unit("a", "disk: {apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {"+spec+"}}")
	}
	const (
		retained = "persistentVolumeReclaimPolicy: Retain"
		deleted  = "persistentVolumeReclaimPolicy: Delete"
		lost     = "!PersistentVolume disk"
	)
	onEachCluster(t, volume(retained), "", volume(deleted), "", lost)
	onEachCluster(t, volume(""), "", volume("persistentVolumeReclaimPolicy: Recycle"), "", lost)
	onEachCluster(t, volume(deleted), "", volume(deleted+", claimRef: {name: data, uid: stale}"), "", lost)
	onEachCluster(t, volume(deleted+", claimRef: {name: data}"), "", volume(deleted+", claimRef: {name: other}"), "", lost)
	onEachCluster(t, volume(retained), "", volume(retained+", claimRef: {name: data, uid: stale}"), "", "")
	onEachCluster(t, volume(deleted), "", volume(retained), "", "")
}

func TestAnOwnerTakesItsDependentsAlong(t *testing.T) {
	anchor := unit("b", "anchor: {apiVersion: v1, kind: ConfigMap, metadata: {name: anchor, namespace: app}}")
	owned := unit("a", strings.Replace(volumeClaim, "metadata: {", "metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: anchor, uid: a}], ", 1))
	pod := unit("a", "pod: {apiVersion: v1, kind: Pod, metadata: {name: work, namespace: app}, spec: {volumes: [{name: scratch, ephemeral: {}}]}}")
	onEachCluster(t, pod, "", "", "", "!PersistentVolumeClaim app/work-scratch; Pod app/work")
	onEachCluster(t, owned+anchor, "", owned, "", "!PersistentVolumeClaim app/data; ConfigMap app/anchor")
	onEachCluster(t, owned+strings.Replace(anchor, "namespace: app", "namespace: other", 1), "", owned, "", "ConfigMap other/anchor")
}

func TestAMarkThatFluxHeldBackMayNotBeThere(t *testing.T) {
	marked := unit("a", strings.Replace(volumeClaim, "metadata: {", "metadata: {annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}, ", 1))
	gate := unit("b", appNamespace)
	onEachCluster(t, marked+gate, "@depends_on.b=true units.b.kustomization_spec.suspend=true", gate, "units.b.kustomization_spec.suspend=true", "!PersistentVolumeClaim app/data")
	onEachCluster(t, marked+gate, "@depends_on.b=true", gate, "", "")
	onEachCluster(t, marked+gate, "@kustomization_spec.ignore[0].paths[0]=/metadata/annotations", gate, "", "!PersistentVolumeClaim app/data")
}

func TestWhatMayExistOrChangeOutsideTheSiteIsUnread(t *testing.T) {
	const from = "units.a.kustomization_spec.postBuild.substituteFrom[0].kind=ConfigMap,units.a.kustomization_spec.postBuild.substituteFrom[0].name="
	scaled := unit("a", "set: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: app}, spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}")
	const known = "units.a.kustomization_spec.postBuild.substitute.TIER=gold"
	const kubeconfig = "units.a.kustomization_spec.kubeConfig.secretRef.name="
	named := unit("a", strings.Replace(volumeClaim, "name: data", `name: "data${ENV}"`, 1)) + "  vars: {" + chart + "}\n"
	for _, tc := range []struct{ before, beforeSets, after, afterSets, want string }{
		{unit("a", appNamespace), "", unit("a", appNamespace, volumeClaim), "units.a.kustomization_spec.force=true", "may exist already"},
		{unit("a", appNamespace), "", unit("a", appNamespace, volumeClaim), "", ""},
		{unit("a", volumeClaim), "", unit("a", volumeClaim), "units.a.objects.data.spec.volumeAttributesClassName=slow", "not known to be harmless"},
		{unit("a", volumeClaim), "", unit("a", volumeClaim), `units.a.objects.data.metadata.annotations.pv\.kubernetes\.io/bind-completed=no`, "not known to be harmless"},
		{unit("a", volumeClaim), "", unit("a", volumeClaim), "units.a.objects.data.metadata.labels.a=b units.a.objects.data.spec.resources.requests.storage=3Gi", ""},
		{unit("a", volumeClaim), `units.a.objects.data.metadata.labels.kustomize\.toolkit\.fluxcd\.io/prune=disabled`, "", "", "stays only if"},
		{"", "", unit("a", strings.Replace(appNamespace, "name: app", "name: app, ownerReferences: [{apiVersion: v1, kind: Node, name: a, uid: a}]", 1)), "", "may exist already"},
		{scaled, "", scaled, "units.a.objects.set.spec.replicas=2", "scaled to more replicas"},
		{unit("a", volumeClaim), kubeconfig + "old", unit("a", appNamespace), kubeconfig + "new", "another kubeconfig"},
		{named, from + "blue " + known, strings.Replace(named, "ENV", "OTHER", 1), from + "blue " + known, "takes variables"},
		{named, from + "blue", named, from + "green", "takes variables"},
		{named, from + "blue", named, from + "blue units.vars.helmrelease_spec.values.ENV=b", "takes variables"},
		{named, from + "blue", named + unit("b", ownSecret), from + "blue", ""},
	} {
		r := offline(t, load(t, siteOf(t, tc.before, "", ""), tc.beforeSets), load(t, siteOf(t, tc.after, "", ""), tc.afterSets), "")
		if limits := fmt.Sprint(r.Clusters[0].Limits); !strings.Contains(limits, tc.want) || strings.Contains(limits, "content-unread") != (tc.want != "") {
			t.Errorf("with %q: got the limits %s, want %q", tc.afterSets, limits, tc.want)
		}
	}
}

func TestAnEditIsJudgedAsItPassesBetweenClusters(t *testing.T) {
	set := func(replicas int) string {
		return fmt.Sprintf(`set: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: app}, spec: {replicas: %d, `+
			`persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, volumeClaimTemplates: [{metadata: {name: data}}]}}`, replicas)
	}
	own := func(replicas int) string { return siteOf(t, unit("a", set(replicas)), "", "") }
	hosted := func(replicas int) string {
		return siteOf(t, "", strings.Replace(unit("b", set(replicas)), "enabled", "runs_on: management, enabled", 1), "")
	}
	const lost = "!PersistentVolumeClaim app/data-db-1; shield StatefulSet"
	requireFates(t, offline(t, load(t, own(2), ""), load(t, hosted(1), ""), ""), lost)
	requireFates(t, offline(t, load(t, hosted(2), ""), load(t, own(1), ""), ""), lost)
	requireFates(t, offline(t, load(t, own(2), ""), load(t, hosted(2), ""), ""), "shield StatefulSet")
}

func TestAFieldThatLeavesASchemaNeedsConsent(t *testing.T) {
	crd := func(spec string) string {
		return unit("a", "crd: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: sims.example.net}, "+
			"spec: {versions: [{name: v1, storage: true, schema: {openAPIV3Schema: {properties: {spec: {"+spec+"}}}}}]}}")
	}
	const (
		key  = "properties: {key: {type: string}}"
		open = "x-kubernetes-preserve-unknown-fields: true"
		lost = "!CustomResourceDefinition sims.example.net"
	)
	onEachCluster(t, crd(key), "", crd("type: object"), "", lost)
	onEachCluster(t, crd("items: {"+key+"}"), "", crd("items: {type: object}"), "", lost)
	onEachCluster(t, crd(open), "", crd(key), "", lost)
	onEachCluster(t, crd(key+", x-kubernetes-embedded-resource: true"), "", crd(key), "", lost)
	onEachCluster(t, crd(open), "", crd(open+", properties: {part: {type: object, "+key+"}}"), "", lost)
	onEachCluster(t, crd(open), "", crd(open+", "+key), "", "")
	stored := strings.Replace(crd(key), "{name: v1, storage: true,", "{name: v2, storage: true, schema: {openAPIV3Schema: {type: object}}}, {name: v1,", 1)
	onEachCluster(t, crd(key), "", stored, "", lost)
	onEachCluster(t, crd(key), "", strings.Replace(stored, "spec: {versions", "spec: {conversion: {strategy: Webhook}, versions", 1), "", "")
	onEachCluster(t, crd(key), "", crd(open), "", "")
	onEachCluster(t, crd("type: object"), "", crd(key), "", "")
}

func TestWritingOverAClustersKeysNeedsConsent(t *testing.T) {
	named := func(name string) string {
		return siteOf(t, unit("a", strings.Replace(ownSecret, "name: key, namespace: default", "name: "+name+", namespace: edge", 1)), "", "")
	}
	before := load(t, siteOf(t, "", "", ""), "")
	requireFates(t, offline(t, before, load(t, named("edge-ca"), ""), ""), "!Secret edge/edge-ca")
	requireFates(t, offline(t, before, load(t, named("edge-peer-etcd"), ""), ""), "!Secret edge/edge-peer-etcd")
	requireFates(t, offline(t, load(t, named("edge-ca"), ""), load(t, named("edge-ca"), "units.a.objects.key.stringData.key=another"), ""), "!Secret edge/edge-ca")
	requireFates(t, offline(t, load(t, named("own"), ""), load(t, named("own"), "units.a.objects.key.stringData=null"), ""), "!Secret edge/own")
	requireFates(t, offline(t, load(t, named("own"), ""), load(t, named("own"), "units.a.objects.key.stringData.key=another"), ""), "")
	requireFates(t, offline(t, load(t, named("own"), "units.a.objects.key.stringData.second=made-up"), load(t, named("own"), ""), ""), "!Secret edge/own")
	requireFates(t, offline(t, before, load(t, named("registry-ca"), ""), ""), "")
	requireFates(t, offline(t, load(t, named("edge-ca"), ""), load(t, named("edge-ca"), ""), ""), "")
}

func TestMachinesInAChartsValuesAreNotJudged(t *testing.T) {
	dir := siteOf(t, "  raw: {"+chart+"}\n", "", "")
	const resource = "units.raw.helmrelease_spec.values.resources[0].apiVersion="
	for _, tc := range []struct {
		before, after string
		want          bool
	}{
		{"", resource + "cluster.x-k8s.io/v1beta2", true},
		{resource + "metal3.io/v1alpha1", "", true},
		{"", "units.raw.helm_secret_values.resources[0].apiVersion=cluster.x-k8s.io/v1beta2", true},
		{"", resource + "apps/v1", false},
	} {
		if r := offline(t, load(t, dir, tc.before), load(t, dir, tc.after), ""); r.HasUnjudgedEdit() != tc.want {
			t.Errorf("from %q to %q: got the limits %v", tc.before, tc.after, r.Clusters[0].Limits)
		}
	}
}

func TestANodeThatAUnitHasLabelledIsPrunedWithIt(t *testing.T) {
	onEachCluster(t, unit("a", "node: {apiVersion: v1, kind: Node, metadata: {name: first, labels: {rack: a}}}"), "", "", "", "!Node first")
}

func TestACRDOfClusterAPITakesItsMachinesAlong(t *testing.T) {
	for name, blockers := range map[string]int{"machines.cluster.x-k8s.io": 1, "kubeadmcontrolplanes.controlplane.cluster.x-k8s.io": 1, "machines.example.net": 0} {
		crd := unit("a", "crd: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: "+name+"}}")
		if r := offline(t, load(t, siteOf(t, crd, "", ""), ""), load(t, siteOf(t, "", "", ""), ""), ""); r.Summary.Blockers != blockers {
			t.Errorf("%s: got %d blockers", name, r.Summary.Blockers)
		}
	}
}
