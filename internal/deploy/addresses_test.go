package deploy

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/watch"
)

func TestAClaimsErrorIsClearedWhenItsPoolChanges(t *testing.T) {
	object := func(kind string, spec map[string]any) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "ipam.metal3.io/v1alpha1", "kind": kind, "metadata": map[string]any{"name": "primary", "namespace": "edge"}, "spec": spec,
		}}
	}
	pool, claim := object("IPPool", map[string]any{"clusterName": "edge"}), object("IPClaim", map[string]any{"pool": map[string]any{"name": "primary"}})
	api := fake.NewClientBuilder().WithObjects(pool, claim).WithStatusSubresource(claim).Build()
	retries, now := claimRetries{}, time.Now()
	for _, step := range []struct {
		name    string
		pool    kube.Fields
		later   time.Duration
		cleared bool
	}{
		{"the first time", nil, 0, true},
		{"nothing has changed", nil, time.Second, false},
		{"an address is freed", kube.Fields{"status": kube.Fields{"lastUpdated": "now"}}, time.Second, true},
		{"a while later", nil, claimPatience, true},
		{"another cluster's pool", kube.Fields{"spec": kube.Fields{"clusterName": "other"}}, claimPatience, false},
	} {
		must := func(err error) {
			if err != nil {
				t.Fatalf("%s: %v", step.name, err)
			}
		}
		claim.Object["status"] = map[string]any{"errorMessage": "exhausted"}
		must(api.Status().Update(t.Context(), claim))
		if step.pool != nil {
			must(kube.Patch(t.Context(), api, pool, step.pool))
		}
		cluster := &watch.Cluster{Claims: []unstructured.Unstructured{*claim}}
		cluster.Object.Name, now = "edge", now.Add(step.later)
		must(retries.retry(t.Context(), api, cluster, now))
		must(api.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
		if cleared := watch.Text(claim, "status", "errorMessage") == ""; cleared != step.cleared {
			t.Errorf("%s: cleared is %t", step.name, cleared)
		}
	}
}
