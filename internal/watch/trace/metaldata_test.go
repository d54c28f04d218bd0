package trace

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/watch"
)

func TestAMachineThatGetsNoNetworkSettingsSaysWhy(t *testing.T) {
	objects := simulate(t,
		"Cluster c {spec: {controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: RKE2ControlPlane, name: cp}}}",
		"RKE2ControlPlane cp {metadata: {uid: cp}, spec: {replicas: 1}, status: {observedGeneration: 2, replicas: 1}}",
		"Machine m {metadata: {ownerReferences: [{uid: cp, controller: true}]}, "+
			"spec: {clusterName: c, bootstrap: {dataSecretName: d}, infrastructureRef: {kind: Metal3Machine, name: m}}}",
		"BareMetalHost h {spec: {consumerRef: {kind: Metal3Machine, name: m}}, status: {provisioning: {state: available}}}",
	)
	data := &unstructured.Unstructured{Object: map[string]any{
		"spec": map[string]any{"claim": map[string]any{"name": "m"}}, "status": map[string]any{"errorMessage": "no card ens9"},
	}}
	data.SetGroupVersionKind(watch.MetalDataKind)
	objects.objects = append(objects.objects, Digest(data))
	got := New(Options{Targets: []Ref{{Cluster, "ns", "c"}}}).Trace(objects).Summary.Blockers[0].Text
	if !strings.HasSuffix(got, "gets no network settings for host h: no card ens9") {
		t.Errorf("got %q", got)
	}
}
