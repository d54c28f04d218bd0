package deploy

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/release"
)

func TestARemovedUnitsChartIsAwaited(t *testing.T) {
	for owner, awaited := range map[string]bool{"removed": true, "someone-elses": false} {
		api := fake.NewClientBuilder().WithObjects(
			object(t, "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: someone-elses, namespace: edge}}"),
			object(t, `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: chart, namespace: elsewhere,
				finalizers: [finalizers.fluxcd.io], deletionTimestamp: '2026-01-01T00:00:00Z',
				labels: {kustomize.toolkit.fluxcd.io/namespace: edge, kustomize.toolkit.fluxcd.io/name: `+owner+`}}}`),
		).Build()
		d := &delivery{api: api, release: &release.Release{Namespace: "edge"}, flux: &release.Delivery{}}
		if got, err := d.removeUnits(t.Context()); err != nil || strings.Contains(got, "elsewhere/chart") != awaited {
			t.Errorf("for a chart of %s, awaits %q, %v", owner, got, err)
		}
	}
}
