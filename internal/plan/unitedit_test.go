package plan

import (
	"context"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"

	"coppice.dev/coppice/internal/release"
)

func parsed(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	if err := utilyaml.Unmarshal([]byte(text), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}

func chartRelease(t *testing.T, chart, version, values, history string) *unstructured.Unstructured {
	t.Helper()
	return parsed(t, "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a, namespace: ns}, status: {history: ["+history+"]}, "+
		"spec: {values: {"+values+"}, chart: {spec: {chart: "+chart+", version: '"+version+"', sourceRef: {kind: HelmRepository, name: a}}}}}")
}

func refusals(e *UnitEdit) string {
	var all []string
	for _, r := range e.refused {
		all = append(all, r.code)
	}
	return strings.Join(all, " ")
}

func TestAStepStartsFromTheVersionThatHelmInstalled(t *testing.T) {
	const failed = "{status: failed, chartVersion: 1.14.0}, {status: deployed, chartVersion: 1.12.1}"
	rules := release.Upgrade{MaxMinorStep: 1, Downgrade: ptr.To(false), Immutable: map[string]release.Immutable{"a": {Fields: []string{"a"}}}}
	for name, c := range map[string]struct {
		was, will *unstructured.Unstructured
		want      string
	}{
		"setting back a step that failed": {chartRelease(t, "db", "1.14.0", "a: 2", failed), chartRelease(t, "db", "1.12.1", "a: 1", ""), ""},
		"going on from it":                {chartRelease(t, "db", "1.14.0", "", failed), chartRelease(t, "db", "1.14.1", "", ""), "version-step"},
		"pinning a range":                 {chartRelease(t, "db", "1.x", "", "{status: deployed, chartVersion: 1.13.0}"), chartRelease(t, "db", "1.12.1", "", ""), "version-step"},
		"a value that is installed":       {chartRelease(t, "db", "1.0.0", "a: 2", "{status: deployed, chartVersion: 1.0.0}"), chartRelease(t, "db", "1.0.0", "a: 1", ""), "immutable"},
		"Rancher's numbers, one step":     {chartRelease(t, "db", "105.2.0+up1.8.1", "", ""), chartRelease(t, "db", "107.4.0+up1.9.2", "", ""), ""},
		"Rancher's numbers, two":          {chartRelease(t, "db", "105.2.0+up1.8.1", "", ""), chartRelease(t, "db", "105.3.0+up1.10.0", "", ""), "version-step"},
	} {
		var e UnitEdit
		err := e.judgeInstaller(side{Located: Located{Unstructured: c.was}}, side{Located: Located{Unstructured: c.will}}, rules)
		if got := refusals(&e); err != nil || got != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}

// simulatedCluster is a State that lists some objects, and refuses every edit or none.
type simulatedCluster struct {
	State
	objects []*unstructured.Unstructured
	refuses bool
}

func (s simulatedCluster) List(context.Context, Ref) ([]*unstructured.Unstructured, error) {
	return s.objects, nil
}

func (s simulatedCluster) Refuses(context.Context, Located) (bool, error) { return s.refuses, nil }

func judgeLive(t *testing.T, cluster simulatedCluster, u release.Unit, was, will *unstructured.Unstructured) string {
	t.Helper()
	r := &remover{state: cluster, next: &contents{release: &release.Release{}}, out: Removal{Edited: map[string]*UnitEdit{}}}
	if err := r.judgeEdit(t.Context(), u, Located{Unstructured: was}, Located{Unstructured: will}); err != nil {
		t.Fatal(err)
	}
	return refusals(r.editOf(u))
}

func TestTheDefaultsOfALiveObjectAreNoEdit(t *testing.T) {
	set := func(claim string) *unstructured.Unstructured {
		return parsed(t, "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {volumeClaimTemplates: [{spec: {"+claim+"}}]}}")
	}
	live, elsewhere := set("storageClassName: a, volumeMode: Filesystem"), release.Unit{}
	elsewhere.Spec.TargetNamespace = "db"
	declared := release.Unit{Upgrade: release.Upgrade{Immutable: map[string]release.Immutable{"a": {Kind: "StatefulSet", Fields: []string{"spec.volumeClaimTemplates"}}}}}
	for _, u := range []release.Unit{elsewhere, declared} {
		if got := judgeLive(t, simulatedCluster{}, u, live, set("storageClassName: a")); got != "" {
			t.Errorf("no edit: got %q", got)
		}
		if got := judgeLive(t, simulatedCluster{refuses: true}, u, live, set("storageClassName: b")); got != "immutable" {
			t.Errorf("another class: got %q", got)
		}
	}
}

func TestOctaviaStaysOnWhileAServiceHasALoadBalancer(t *testing.T) {
	was := chartRelease(t, cloudControllerChart, "1.0.0", "enabledControllers: [cloud-node, service]", "")
	will := chartRelease(t, cloudControllerChart, "1.0.0", "enabledControllers: [cloud-node]", "")
	for annotation, want := range map[string]string{balancerAnnotation: "still-needed", "metallb.io/ip-allocated-from-pool": ""} {
		service := parsed(t, "{apiVersion: v1, kind: Service, metadata: {name: a, annotations: {"+annotation+": x}}, spec: {type: LoadBalancer}}")
		if got := judgeLive(t, simulatedCluster{objects: []*unstructured.Unstructured{service}}, release.Unit{}, was, will); got != want {
			t.Errorf("%s: got %q, want %q", annotation, got, want)
		}
	}
}
