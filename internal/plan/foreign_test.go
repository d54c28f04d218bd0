package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

func TestOnlyALivePlanTakesAPolicyForPassive(t *testing.T) {
	side := func(kind, policyType string) []Content {
		metadata := map[string]any{"name": "a", "namespace": "app", "labels": map[string]any{release.UnitLabel: "a"}}
		return []Content{{Name: "a", Objects: []*unstructured.Unstructured{
			{Object: map[string]any{"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": metadata}},
			{Object: map[string]any{"apiVersion": "networking.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": map[string]any{"type": policyType}}},
		}}}
	}
	for _, tc := range []struct {
		kind           string
		live, complete bool
	}{{"NetworkPolicy", true, true}, {"NetworkPolicy", false, false}, {"Ingress", true, false}} {
		pair := Pair{Before: &Before{Live: tc.live, Units: side(tc.kind, "old")}, After: &After{Units: side(tc.kind, "new")}}
		if p := Of([]Cluster{NewFleet(pair, Options{}).Cluster(pair)}); !p.Changes() || p.Incomplete() == tc.complete {
			t.Errorf("%+v: got %+v", tc, p.Clusters[0])
		}
	}
}
