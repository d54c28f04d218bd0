package catalog_test

import (
	"strings"
	"testing"
)

const (
	objectsUnit = `units:
  app:
    enabled: true
    objects:
      map: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: app}}
`
	secretObject = "      key: {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: made-up}}\n"
	elsewhere    = "    kustomization_spec: {kubeConfig: {secretRef: {name: other}}}\n"
)

func withWorkload(values string) files {
	return files{"values.yaml": "", "workload-clusters/w/values.yaml": values + "cluster: {k8s_version: v1.34.3}\n"}
}

func TestAUnitGoesToTheClusterThatItAsksFor(t *testing.T) {
	template := func(spec string) string {
		return "    unit_templates: [t]\nunit_templates: {t: {" + spec + ": {kubeConfig: null}}}\n"
	}
	const own, other = `{"secretRef":{"name":"w-kubeconfig"}}`, `{"secretRef":{"name":"other"}}`
	for name, tc := range map[string]struct{ values, want string }{
		"objects":                               {objectsUnit, own},
		"objects with a kubeConfig":             {objectsUnit + elsewhere, other},
		"a Secret, and its own cluster by name": {objectsUnit + secretObject + strings.Replace(elsewhere, "other", "w-kubeconfig", 1), own},
		"objects with a null":                   {objectsUnit + "    kustomization_spec: {kubeConfig: null}\n", "null"},
		"objects with a template's null":        {objectsUnit + template("kustomization_spec"), "null"},
		"a kubeConfig over a template's null":   {objectsUnit + elsewhere + template("kustomization_spec"), other},
		"a chart with a kubeConfig":             {chart + "      kubeConfig: {secretRef: {name: other}}\n", other},
		"a chart with a template's null":        {chart + template("helmrelease_spec"), "null"},
		"a null for the chart's Kustomization":  {chart + template("kustomization_spec"), own},
	} {
		t.Run(name, func(t *testing.T) {
			app := unit(t, mustLoad(t, withWorkload(tc.values)).Clusters[1].Release, "app")
			got := asJSON(app.Spec.KubeConfig)
			if strings.HasPrefix(tc.values, chart) {
				got = field(t, app, "HelmRelease", "spec.kubeConfig")
			}
			if got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestWhatWouldLandElsewhereThanAskedIsRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		site files
		want string
	}{
		"a Secret of a workload cluster":      {withWorkload(objectsUnit + secretObject + elsewhere), "w/values.yaml:7:26: units.app.kustomization_spec.kubeConfig cannot be beside a Secret"},
		"a Secret of the management cluster":  {files{"values.yaml": objectsUnit + secretObject + elsewhere}, "values.yaml:7:26: units.app.kustomization_spec.kubeConfig cannot be beside a Secret"},
		"a chart's Kustomization":             {withWorkload(chart + elsewhere), "w/values.yaml:8:26: units.app.kustomization_spec.kubeConfig would put the HelmRelease itself"},
		"a null on a chart's Kustomization":   {withWorkload(chart + "    kustomization_spec: {kubeConfig: null}\n"), "w/values.yaml:8:26: units.app.kustomization_spec.kubeConfig does not say where"},
		"a Secret that targetNamespace skips": {files{"values.yaml": objectsUnit + secretObject + "    kustomization_spec: {targetNamespace: app}\n"}, "values.yaml:6:7: units.app.objects.key is a Secret"},
	} {
		if _, messages := load(t, tc.site); !strings.Contains(messages, tc.want) {
			t.Errorf("%s: got %q, want %q", name, messages, tc.want)
		}
	}
}

func TestTheObjectsBesideASourceFollowItsPruneSetting(t *testing.T) {
	const source = "    repo: mine\n    kustomization_spec: {path: ./, prune: PRUNE}\nsource_templates: {mine: {kind: GitRepository, spec: {url: 'https://git.example.net/a', ref: {tag: v1}}}}\n"
	for prune, want := range map[string]string{"true": "null", "false": `{"kustomize.toolkit.fluxcd.io/prune":"disabled"}`} {
		app := unit(t, mustLoad(t, files{"values.yaml": objectsUnit + secretObject + strings.Replace(source, "PRUNE", prune, 1)}).Management().Release, "app")
		if onMap, onSecret := field(t, app, "ConfigMap", "metadata.annotations"), asJSON(app.Secrets[0].Object.GetAnnotations()); onMap != want || onSecret != want {
			t.Errorf("with prune: %s, got %s and %s, want %s", prune, onMap, onSecret, want)
		}
	}
}
