package deploy

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client/fake"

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
