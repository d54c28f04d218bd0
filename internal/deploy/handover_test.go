package deploy

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

func TestTheRecordOfAHandoverOpensInFormat1(t *testing.T) {
	example, err := os.ReadFile("testdata/handover-1.json")
	if err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]string{
		strings.TrimSpace(string(example)): "edge/edge-kubeconfig Namespace app shield old",
		`{"format":2,"objects":{}}`:        "has format 2", `{"format":1,`: "damaged",
	} {
		record := object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: coppice-handover, namespace: edge}, data: {objects.json: '"+content+"'}}")
		d := &delivery{api: fake.NewClientBuilder().WithObjects(record).Build(), release: &release.Release{Namespace: "edge"}}
		objects, err := d.readHandover(t.Context())
		got := fmt.Sprint(err)
		for _, m := range objects {
			got = fmt.Sprintln(m.Remote, m.Ref, m.How, m.Unit)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %s", content, got)
		}
	}
}

func TestARetiredHostThatTheSiteHasAgainCanBeChosen(t *testing.T) {
	host := object(t, "{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: spare, namespace: edge}}")
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{host.GroupVersionKind().GroupVersion()})
	mapper.Add(host.GroupVersionKind(), meta.RESTScopeNamespace)
	api := client.WithFieldOwner(fake.NewClientBuilder().WithRESTMapper(mapper).WithObjects(host).Build(), kube.FieldManager)
	d := &delivery{api: api, release: &release.Release{Namespace: "edge"}}
	removal := plan.Unit{Name: release.ClusterUnit, Objects: []plan.Object{{Ref: plan.RefOf(host), Action: plan.Delete}}}
	for _, units := range [][]plan.Unit{{removal}, nil} {
		d.approval.Units = units
		if err := d.keepObjects(t.Context()); err != nil {
			t.Fatal(err)
		}
		live, err := reread(t.Context(), d.api, host)
		if err != nil {
			t.Fatal(err)
		}
		if retired, want := live.GetAnnotations()[plan.UnhealthyAnnotation] == plan.Retired, units != nil; retired != want {
			t.Errorf("the host is retired: %t, want %t", retired, want)
		}
	}
}
