package deploy

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/release"
)

func TestWhatOutlastsItsUnitIsAwaitedOrAbandoned(t *testing.T) {
	for _, kind := range []string{"apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease", "apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization"} {
		inner := object(t, "{"+kind+", metadata: {name: inner, namespace: edge, finalizers: [finalizers.fluxcd.io], deletionTimestamp: '2026-01-01T00:00:00Z'}}")
		d := &delivery{api: fake.NewClientBuilder().WithObjects(inner).Build(), release: &release.Release{Namespace: "edge"}}
		if awaited, err := d.uninstall(t.Context()); err != nil || !strings.Contains(awaited, "edge/inner") {
			t.Errorf("awaits %q, %v", awaited, err)
		}
		if _, err := d.suspend(true)(t.Context()); err != nil {
			t.Fatal(err)
		}
		if live, err := reread(t.Context(), d.api, inner); err != nil || !kube.SuspendedByHand(live) {
			t.Errorf("got %v, %v", live, err)
		}
	}
}
