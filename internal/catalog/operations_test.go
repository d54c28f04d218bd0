package catalog_test

import (
	"strings"
	"testing"
)

func TestMetricsAndUnsentLogsOutlastTheirNode(t *testing.T) {
	const on = "  monitoring: {enabled: true}\n  logging: {enabled: true}\n"
	for _, c := range []struct{ infrastructure, sets, class string }{
		{"capo", "", `"cinder-csi"`},
		{"capo", "openstack.storageClass.name=fast", `"fast"`},
		{"capm3", "units.longhorn.enabled=true", `"longhorn"`},
		// A volume of local-path would go with the node, and keep the pod from starting on another.
		{"capm3", "units.longhorn.enabled=false", "null"},
		{"capd", "", "null"},
	} {
		r := mustLoad(t, newSite(t, c.infrastructure, "cabpk", on), strings.Fields(c.sets)...).Management().Release
		for path, name := range map[string]string{
			"prometheus.prometheusSpec.storageSpec.volumeClaimTemplate": "monitoring", "alertmanager.alertmanagerSpec.storage.volumeClaimTemplate": "monitoring",
			"logging.fluentd.bufferStorageVolume.pvc": "logging",
		} {
			if got := field(t, unit(t, r, name), "HelmRelease", "spec.values."+path+".spec.storageClassName"); got != c.class {
				t.Errorf("%s %s: %s has the class %s, want %s", c.infrastructure, c.sets, path, got, c.class)
			}
		}
		if got := field(t, unit(t, r, "logging"), "HelmRelease", "spec.values.logging.fluentd.disablePvc"); got != asJSON(c.class == "null") {
			t.Errorf("%s %s: disablePvc is %s", c.infrastructure, c.sets, got)
		}
	}
}

func TestYourOwnStorageForMetricsAndLogsWins(t *testing.T) {
	r := mustLoad(t, newSite(t, "capo", "cabpk", `  monitoring: {enabled: true, helmrelease_spec: {values: {prometheus: {prometheusSpec: {storageSpec: {emptyDir: {medium: Memory}}}}}}}
  logging: {enabled: true, helmrelease_spec: {values: {logging: {fluentd: {bufferStorageVolume: {hostPath: {path: /buffers}}}}}}}
`)).Management().Release
	if got := field(t, unit(t, r, "monitoring"), "HelmRelease", "spec.values.prometheus.prometheusSpec.storageSpec"); got != `{"emptyDir":{"medium":"Memory"}}` {
		t.Errorf("got %s", got)
	}
	if got := field(t, unit(t, r, "logging"), "HelmRelease", "spec.values.logging.fluentd"); got != `{"bufferStorageVolume":{"hostPath":{"path":"/buffers"}},"disablePvc":true}` {
		t.Errorf("got %s", got)
	}
}

func TestFluxLeavesWhatOtherControllersWriteIntoAChartsObjects(t *testing.T) {
	r := mustLoad(t, newSite(t, "capd", "cabpk", addOns)).Management().Release
	for name, want := range map[string]string{
		"monitoring": `{"ignore":[{"paths":["/metadata/annotations/prometheus-operator-validated"],"target":{"kind":"PrometheusRule"}}],"mode":"enabled"}`,
		"metallb":    `{"ignore":[{"paths":["/spec/conversion"],"target":{"kind":"CustomResourceDefinition"}}],"mode":"enabled"}`,
	} {
		if got := field(t, unit(t, r, name), "HelmRelease", "spec.driftDetection"); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
