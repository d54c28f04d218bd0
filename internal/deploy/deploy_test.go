package deploy

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/release"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestWithoutDependents(t *testing.T) {
	got := withoutDependents(map[string]*unstructured.Unstructured{
		"base":      object(t, "spec: {}"),
		"top":       object(t, "spec: {dependsOn: [{name: base}, {name: elsewhere, namespace: other}]}"),
		"elsewhere": object(t, "spec: {}"),
	})
	if want := []string{"elsewhere", "top"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMentionsFollowTemplatesInUse(t *testing.T) {
	used := mentions{"machine-1": true}
	used.follow([]*unstructured.Unstructured{
		object(t, "{metadata: {name: data-1}, spec: {files: [{secret: {name: secret-1}}]}}"),
		object(t, "{metadata: {name: machine-1}, spec: {dataTemplate: {name: data-1}}}"),
		object(t, "{metadata: {name: machine-0}, spec: {files: [{secret: {name: secret-0}}]}}"),
	})
	if got, want := slices.Sorted(maps.Keys(used)), []string{"data-1", "machine-1", "secret-1"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFailedHelmReleaseGetsOneMoreTry(t *testing.T) {
	const stalled = "{lastHandledReconcileAt: now, conditions: [{type: Stalled, status: 'True', observedGeneration: 1, message: retries exceeded}]}"
	const ready = "{lastHandledReconcileAt: now, observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}"
	for outcome, recovers := range map[string]bool{stalled: false, ready: true} {
		chart := object(t, "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a, namespace: ns, generation: 1}, status: "+stalled+"}")
		kustomization := object(t, "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a, namespace: ns}}")
		d := &delivery{api: fake.NewClientBuilder().WithObjects(chart, kustomization).Build(), request: "now"}
		unit, reviving := release.Unit{Name: "a", Objects: []*unstructured.Unstructured{chart}}, map[string]bool{}

		if err := d.revive(t.Context(), unit, kustomization, reviving); err != nil {
			t.Fatalf("an earlier failure was final: %v", err)
		}
		live, err := reread(t.Context(), d.api, chart)
		if err != nil || live.GetAnnotations()["reconcile.fluxcd.io/resetAt"] != "now" {
			t.Fatalf("the retries were not reset: %v, %v", live, err)
		}
		live.Object["status"] = object(t, outcome).Object
		if err := d.api.Update(t.Context(), live); err != nil {
			t.Fatal(err)
		}
		err = d.revive(t.Context(), unit, kustomization, reviving)
		if requested := kustomization.GetAnnotations()[fluxmeta.ReconcileRequestAnnotation] != ""; requested != recovers || (err == nil) != recovers {
			t.Errorf("recovers: %t, but got %v, and a request to the unit: %t", recovers, err, requested)
		}
	}
}

func TestFluxIsBuiltWithTheUnitsPatches(t *testing.T) {
	flux, err := readFluxUnit(&release.Release{Units: []release.Unit{{Name: release.FluxUnit, Objects: []*unstructured.Unstructured{
		object(t, "{kind: OCIRepository, spec: {url: 'oci://registry.example.net/flux', ref: {tag: v1}}}"),
		object(t, `
kind: Kustomization
spec:
  path: ../..
  postBuild: {substitute: {proxy: squid}}
  patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /data, value: {proxy: "${proxy}"}}'}]`),
	}}}})
	dir := t.TempDir()
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "a.yaml"), []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	objects, err := flux.build(t.Context(), nil, dir)
	if err != nil || len(objects) != 1 {
		t.Fatalf("got %v, %v", objects, err)
	}
	if got, _, _ := unstructured.NestedString(objects[0].Object, "data", "proxy"); got != "squid" {
		t.Errorf("got %v", objects[0])
	}
}

// emptyHost has no bootstrap cluster, and panics if asked for anything else.
type emptyHost struct{ Host }

func (emptyHost) FindBootstrap(context.Context) (*rest.Config, error) { return nil, nil }

func TestNoSecondClusterIsBuiltBesideASavedKubeconfig(t *testing.T) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer down.Close()
	for _, content := range []string{
		"marker: [",
		"{clusters: [{name: c, cluster: {server: '" + down.URL + "'}}], contexts: [{name: x, context: {cluster: c}}], current-context: x}",
	} {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err := writePrivate(path, []byte(content)); err != nil {
			t.Fatal(err)
		}
		b := &bootstrap{BootstrapOptions: BootstrapOptions{Host: emptyHost{}, KubeconfigPath: path}}
		if err := b.observe(t.Context()); err == nil || !strings.Contains(err.Error(), "delete the file") || strings.Contains(err.Error(), "marker") {
			t.Errorf("got %v", err)
		}
	}
}
