package plan

import (
	"context"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// simulatedInstall is a State in which every chart and source has made the same objects.
type simulatedInstall struct {
	State
	objects []*unstructured.Unstructured
}

func (s simulatedInstall) Inventory(Located) (refs []Ref, _ error) {
	for _, o := range s.objects {
		refs = append(refs, RefOf(o))
	}
	return refs, nil
}

func (s simulatedInstall) Find(_ context.Context, ref Ref) (*unstructured.Unstructured, error) {
	return find(s.objects, ref), nil
}

func (simulatedInstall) Owns(Located, *unstructured.Unstructured) bool { return true }

func TestALivePlanAsksForWhatAnEditOfUnreadContentMayDrop(t *testing.T) {
	state := simulatedInstall{objects: []*unstructured.Unstructured{
		parsed(t, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-red, namespace: ns}}"),
		parsed(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-red, namespace: ns}}"),
		parsed(t, "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things}}"),
	}}
	chart := func(values string) *unstructured.Unstructured { return chartRelease(t, "db", "1.0.0", values, "") }
	source := func(variables string) *unstructured.Unstructured {
		return parsed(t, "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a, namespace: ns}, spec: {prune: true, postBuild: {substitute: {"+variables+"}}}}")
	}
	for name, c := range map[string]struct {
		was, will *unstructured.Unstructured
		want      string
	}{
		"persistence is switched off":  {chart(""), chart("persistence: {enabled: false}"), "data-red"},
		"it is left to the chart":      {chart("persistence: {enabled: true}"), chart(""), "data-red"},
		"it is switched on":            {chart(""), chart("persistence: {enabled: true, size: 2Gi, storageClass: fast}"), ""},
		"the CRDs are switched off":    {chart("installCRDs: true"), chart("installCRDs: false"), "data-red things"},
		"another value":                {chart("replicas: 2"), chart("replicas: 1, debug: false"), ""},
		"a variable that names it":     {source("TEAM: red"), source("TEAM: blue"), "data-red"},
		"a variable that names no one": {source("TEAM: red, LEVEL: info"), source("TEAM: red, LEVEL: debug"), ""},
	} {
		r := newRemover(state, emptyContents(&release.Release{}), nil)
		err := r.edit(t.Context(), release.Unit{Name: "a"}, Located{Unstructured: c.was}, Located{Unstructured: c.will}, false)
		var names []string
		for _, o := range r.out.Pruned["a"] {
			if o.Grave && o.Uncertain {
				names = append(names, o.Name)
			}
		}
		if got := strings.Join(names, " "); err != nil || got != c.want || len(names) != len(r.out.Pruned["a"]) {
			t.Errorf("%s: got %v and %v, want %q", name, r.out.Pruned, err, c.want)
		}
	}
}
