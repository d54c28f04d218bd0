package live

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

const (
	unitOf = `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: db, namespace: edge},
		spec: {prune: true, SPEC}, status: {inventory: {entries: [{id: ENTRY, v: v1}]}}}`
	ofUnit  = "labels: {kustomize.toolkit.fluxcd.io/name: db, kustomize.toolkit.fluxcd.io/namespace: edge}"
	ofChart = "annotations: {meta.helm.sh/release-name: db"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}

// removal plans the unit db, whose inventory has one entry, against a server with some objects. next is its new object, if any.
func removal(t *testing.T, spec, entry, next string, texts ...string) (string, error) {
	t.Helper()
	var objects []client.Object
	var versions []schema.GroupVersion
	for _, text := range texts {
		o := parse(t, text)
		objects, versions = append(objects, o), append(versions, o.GroupVersionKind().GroupVersion())
	}
	slices.SortFunc(versions, func(a, b schema.GroupVersion) int { return strings.Compare(a.String(), b.String()) })
	mapper := meta.NewDefaultRESTMapper(slices.Compact(versions))
	for _, o := range objects {
		scope := meta.RESTScopeNamespace
		if o.GetNamespace() == "" {
			scope = meta.RESTScopeRoot
		}
		mapper.Add(o.GetObjectKind().GroupVersionKind(), scope)
	}
	r := &release.Release{Cluster: "edge", Namespace: "edge"}
	if next != "" {
		r.Units = []release.Unit{{Name: "db", Objects: []*unstructured.Unstructured{parse(t, next)}}}
	}
	api := fake.NewClientBuilder().WithRESTMapper(mapper).WithObjects(objects...).WithReturnManagedFields().Build()
	unit := parse(t, strings.NewReplacer("SPEC", spec, "ENTRY", entry).Replace(unitOf))
	got, err := plan.Remove(t.Context(), &state{Servers: ServersOf(api), release: r, cluster: "edge", units: map[string]*unstructured.Unstructured{"db": unit}}, r, nil)
	var names []string
	for _, o := range got.Pruned["db"] {
		names = append(names, map[bool]string{true: "!"}[o.Grave]+o.Name)
	}
	return strings.Join(names, " "), err
}

func claimNamed(name, metadata string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + ", namespace: app, " + metadata + "}, spec: {volumeName: disk-of-" + name + "}}"
}

func TestAReinstalledChartLosesWhatItDoesNotKeep(t *testing.T) {
	const chart = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: db, namespace: edge}, spec: {releaseName: db, targetNamespace: other}"
	keptBy := func(manager string) string {
		return ofChart + `, helm.sh/resource-policy: keep}, managedFields: [{manager: ` + manager + `, operation: Update, apiVersion: v1, fieldsType: FieldsV1,
			fieldsV1: {"f:metadata": {"f:annotations": {"f:helm.sh/resource-policy": {}}}}}]`
	}
	// Its spec has changed already, and the controller has yet to act on that.
	got, err := removal(t, "", "edge_db_helm.toolkit.fluxcd.io_HelmRelease", chart+"}",
		chart+`, status: {history: [{name: db, namespace: app}], inventory: {entries: [
			{id: app_data__PersistentVolumeClaim, v: v1}, {id: app_kept__PersistentVolumeClaim, v: v1}, {id: app_by-hand__PersistentVolumeClaim, v: v1}]}}}`,
		claimNamed("data", ofChart+"}"), claimNamed("kept", keptBy("helm-controller")), claimNamed("by-hand", keptBy("kubectl-annotate")))
	if want := "!db !data !by-hand"; got != want || err != nil {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestAVolumeGoesWithItsOwner(t *testing.T) {
	got, err := removal(t, "", "app_db_apps_StatefulSet", "",
		"{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: app, uid: set, "+ofUnit+"}}",
		claimNamed("owned", "ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: set}]"), claimNamed("other", ""),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: between, namespace: app, uid: map, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: set}]}}",
		claimNamed("deep", "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: between, uid: map}]"),
		"{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk-of-owned}, spec: {persistentVolumeReclaimPolicy: Delete}}")
	if want := "db !deep !owned disk-of-owned"; got != want || err != nil {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestAVolumeGoesWithItsReplica(t *testing.T) {
	set := func(metadata, spec string) string {
		return "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: app, " + metadata + "}, spec: {volumeClaimTemplates: [{metadata: {name: data}}], " + spec + "}}"
	}
	const (
		drops  = "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, "
		scaled = `managedFields: [{manager: autoscaler, operation: Update, subresource: scale, apiVersion: apps/v1, fieldsType: FieldsV1, fieldsV1: {"f:spec": {"f:replicas": {}}}}]`
	)
	for _, tc := range []struct{ metadata, spec, want string }{
		{"", drops + "replicas: 2", ""}, {"", "replicas: 1", ""}, {"", drops + "replicas: 1", "!data-db-1"}, {"", drops, "!data-db-1"}, {scaled, drops, ""},
		{"", drops + "replicas: 2, ordinals: {start: 1}", "!data-db-0"},
	} {
		got, err := removal(t, "", "app_db_apps_StatefulSet", set("", tc.spec), set(tc.metadata, "replicas: 2"), claimNamed("data-db-0", ""), claimNamed("data-db-1", ""), claimNamed("data-other-1", ""))
		if got != tc.want || err != nil {
			t.Errorf("with %s, got %q, %v, want %q", tc.spec, got, err, tc.want)
		}
	}
}

func TestAThirdPartysObjectsGoWhenTheyAreRenamed(t *testing.T) {
	content := func(spec string) string {
		return "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: db-content, namespace: edge}, spec: {prune: true, " + spec + "}"
	}
	for spec, want := range map[string]string{
		"interval: 1m": "", "targetNamespace: app": "", "targetNamespace: other": "!data", "namePrefix: new-": "!data", "path: ./other": "!data",
		"patches: [{patch: '[{op: replace, path: /metadata/name, value: new}]'}]":                          "!data",
		"patches: [{patch: '[{op: replace, path: /metadata/name, value: new}]', target: {kind: Service}}]": "",
	} {
		got, err := removal(t, "", "edge_db-content_kustomize.toolkit.fluxcd.io_Kustomization", content(spec)+"}",
			content("")+", status: {inventory: {entries: [{id: app_data__PersistentVolumeClaim, v: v1}]}}}",
			claimNamed("data", strings.Replace(ofUnit, "db", "db-content", 1)))
		if got != want || err != nil {
			t.Errorf("with %s, got %q, %v, want %q", spec, got, err, want)
		}
	}
}

func TestAWorkloadClusterThatCannotBeReadIsNotEmpty(t *testing.T) {
	_, err := removal(t, "kubeConfig: {secretRef: {name: edge-kubeconfig}}", "app_data__PersistentVolumeClaim", "",
		"{apiVersion: v1, kind: Secret, metadata: {name: edge-kubeconfig, namespace: edge}, data: {value: YnJva2Vu}}")
	if err == nil || !strings.Contains(err.Error(), "edge/edge-kubeconfig") {
		t.Errorf("got %v", err)
	}
}
