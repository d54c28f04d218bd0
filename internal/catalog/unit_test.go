package catalog_test

import (
	"regexp"
	"strings"
	"testing"
)

// chart starts a unit of the user's own. A test adds lines to it.
const chart = `units:
  app:
    enabled: true
    version: 1.0.0
    helm_repo_url: oci://registry.example.net/charts
    helmrelease_spec:
      chart: {spec: {chart: app}}
`

func TestHelmRelease(t *testing.T) {
	for name, c := range map[string]struct{ values, unit, path, want string }{
		"retries without end":      {chart, "app", "spec.install.strategy.name", `"RetryOnFailure"`},
		"retries an upgrade too":   {chart, "app", "spec.upgrade.strategy.name", `"RetryOnFailure"`},
		"a remediation counts":     {chart + "      upgrade: {remediation: {retries: 2}}", "app", "spec.upgrade.strategy", `null`},
		"another strategy":         {chart + "      install: {strategy: {name: RemediateOnFailure}}", "app", "spec.install.strategy", `{"name":"RemediateOnFailure"}`},
		"null reaches the chart":   {chart + "      values: {a: null, b: 1}", "app", "spec.values", `{"a":null,"b":1}`},
		"null removes our default": {"units: {cert-manager: {helmrelease_spec: {values: {crds: null}}}}", "cert-manager", "spec.values", `{}`},
		"values over base values":  {"units: {calico: {helmrelease_spec: {values: {installation: {variant: x}}}}}", "calico", "spec.values.installation.calicoNetwork.bgp", `"Disabled"`},
		"chosen version":           {chart + "    helm_chart_versions: {2.0.0: true, 3.0.0: false}", "app", "spec.chart.spec.version", `"2.0.0"`},
		"templates' lists add up": {
			chart + "      dependsOn: [{name: b}]\n    unit_templates: [t]\nunit_templates: {t: {helmrelease_spec: {dependsOn: [{name: '{{ .Values._unit_name_ }}-a'}]}}}",
			"app", "spec.dependsOn", `[{"name":"app-a"},{"name":"b"}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := mustLoad(t, files{"values.yaml": c.values}).Management().Release
			if got := field(t, unit(t, r, c.unit), "HelmRelease", c.path); got != c.want {
				t.Errorf("%s is %s, want %s", c.path, got, c.want)
			}
		})
	}
}

func TestChartValuesKeepSylvasOrder(t *testing.T) {
	r := mustLoad(t, files{
		"values.yaml":  chart + "      valuesFrom: [{kind: ConfigMap, name: mine}]\n      values: {db: {user: bob}}\n    helm_secret_values: {token: a}",
		"secrets.yaml": "units: {app: {helmrelease_spec: {values: {db: {password: b}}}}, cert-manager: {helm_secret_values: {crds: {enabled: false}}}}",
	}).Management().Release
	app := unit(t, r, "app")
	if got := field(t, app, "HelmRelease", "spec.valuesFrom"); !regexp.MustCompile(`app-secret-values-.*"mine".*app-values-`).MatchString(got) {
		t.Errorf("valuesFrom is %s", got)
	}
	if got := field(t, app, "HelmRelease", "spec.values"); got != `{"db":{"user":"bob"}}` {
		t.Errorf("the inline values are %s", got)
	}
	if got := field(t, unit(t, r, "cert-manager"), "HelmRelease", "spec.values.crds.enabled"); got != "null" {
		t.Errorf("the default %s hides a secret value", got)
	}
}

func TestAWorkloadClustersUnitsInstallOnIt(t *testing.T) {
	s := mustLoad(t, files{"values.yaml": "", "workload-clusters/w/values.yaml": "cluster: {k8s_version: v1.34.3}\n" + chart})
	app := unit(t, s.Clusters[1].Release, "app")
	for path, want := range map[string]string{"spec.kubeConfig.secretRef.name": `"w-kubeconfig"`, "spec.targetNamespace": `"w"`, "metadata.namespace": `"w"`} {
		if got := field(t, app, "HelmRelease", path); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}

func TestEachMistakeGivesOneMessage(t *testing.T) {
	const object = "units: {app: {enabled: true, objects: {a: {apiVersion: v1, "
	for text, want := range map[string]string{
		"units:":                                                                                                   "units is blank",
		"unit_kustomization_spec_default:":                                                                         "is blank",
		"unit_helmrelease_spec_default: 3":                                                                         "must be a map",
		"unit_definition_defaults: {lables: {}}":                                                                   "Did you mean labels?",
		"unit_templates: {a: {unit_templates: [b]}}":                                                               "cannot start from another",
		"units_override_enabled: calico":                                                                           "must be a list",
		"flux: {helm: {log_level: warn}}":                                                                          "flux.helm.log_level cannot be",
		"flux: {helm: {concurrent: -1}}":                                                                           "concurrent is negative",
		"flux: {helm: {features_gates: {'a,b': true}}}":                                                            "names no gate",
		"display_external_ip: 'a b'":                                                                               "is no address",
		"openstack: {storageClass: {name: Fast}}":                                                                  "cannot name an object",
		"os_image_server: {image: 'a b'}":                                                                          "names no container image",
		"oci_registry_extra_ca_certs: text":                                                                        "holds no certificate",
		"os_images: {a: {uri: 'https://a:99999/b'}}":                                                               "uri is no URL",
		"os_images: {a: {uri: 'https://a/b', size: 10Gi}}":                                                         `size cannot be "10Gi"`,
		"os_images: {a: {uri: 'https://a/b', compression: no}}":                                                    "compression cannot be",
		"units: {calico: {kustomization_spec: {timeout: -1m}}}":                                                    `timeout cannot be "-1m"`,
		"units: {calico: {kustomization_spec: {deletionPolicy: orphan}}}":                                          "Choose from MirrorPrune",
		"units: {calico: {kustomization_substitute_secrets: {a-b: c}}}":                                            "cannot name a variable",
		"units: {calico: {helm_repo_spec: {interval: 5us}}}":                                                       "interval cannot be",
		"units: {calico: {helmrelease_spec: {install: {crds: Replace}}}}":                                          "Choose from Skip",
		"units: {calico: {helmrelease_spec: {targetNamespace: a.b}}}":                                              "Name a namespace",
		"units: {calico: {helmrelease_spec: {releaseName: Calico}}}":                                               "cannot name a Helm release",
		"units: {calico: {helmrelease_spec: {chartRef: {kind: HelmChart, name: a}}}}":                              "cannot be beside chart",
		"source_templates: {flux-manifests: {spec: {url: 'https://a/b'}}}":                                         "does not suit the source's kind",
		"units: {capi: {providers: {CoreProvider: {namespace: A}}}}":                                               "cannot name a namespace",
		"units: {capi: {providers: {CoreProvider: {pod_security: basic}}}}":                                        "is no level of pod security",
		"units: {capi: {providers: {CoreProvider: {variables: {'a b': c}}}}}":                                      "cannot name a variable",
		object + "kind: ConfigMap, metadata: {name: A, namespace: a}}}}}":                                          "cannot name a ConfigMap",
		object + "kind: ConfigMap, metadata: {name: a, namespace: a}, data: {port: 80}}}}}":                        "data.port must be text",
		object + "kind: Namespace, metadata: {name: a, labels: {a: 'b c'}}}}}}":                                    "is no valid label",
		object + "kind: Secret, metadata: {name: a}, stringData: {a/b: c}}}}}":                                     "is no key that a Secret can have",
		"units: {calico: }":                                                                                        "units.calico is blank",
		"units: {capi: false}":                                                                                     "units.capi must be a map",
		"units: {capi: {enabled: maybe}}":                                                                          "must be true or false",
		"units: {capi: {enabled: '{{ .Values.x }}'}}":                                                              "it reads x",
		"units: {cluster: {enabled: false}}":                                                                       "cannot be disabled",
		"units: {capd: {enabled: false}}":                                                                          "unit cluster depends on capd, which is disabled",
		"units: {monitorig: {enabled: false}}":                                                                     "Did you mean monitoring?",
		"units: {capi: {depends_on: {capd: true}}}":                                                                "cycle: capi -> capd -> capi",
		"units: {capi: {version: 1.14}}":                                                                           "is no version of a provider",
		"units: {calico: {helm_repo: x}}":                                                                          "unknown key units.calico.helm_repo",
		"units: {calico: {repo: x}}":                                                                               "warning: units.calico.repo is ignored",
		"units: {calico: {version: ''}}":                                                                           "warning: unit calico follows the latest version",
		"units: {calico-content: {objects: {}}}":                                                                   "names a Kustomization of the unit calico",
		"units: {vault: {unit_templates: [kube-job]}}":                                                             "warning: units.vault is ignored",
		"units: {cluster: {kustomization_spec: {force: true}}}":                                                    "cannot be set on this unit",
		`units: {capi: {enabled: '{{ tuple . "capi" | include "unit-enabled" }}'}}`:                                "cycle: units.capi.enabled -> units.capi.enabled",
		`units: {capi: {enabled_conditions: ['{{ tuple . "capi" | include "unit-enabled" }}']}}`:                   "cycle",
		chart + "    depends_on: {calicoo: false}":                                                                 "Did you mean calico?",
		chart + "    depends_on: {vault: true}":                                                                    "which Sylva has",
		chart + "    depends_on: {a/b/c: true}":                                                                    "names no Kustomization",
		chart + "    unit_templates: [base_deps]":                                                                  "Did you mean base-deps?",
		chart + "      valus: {}":                                                                                  "Did you mean values?",
		chart + "      values: {a: 1}\n    helm_secret_values: {a: 2}":                                             "warning: units.app.helm_secret_values.a is ignored",
		strings.Replace(chart, "oci://", "oci://u:MARK@", 1):                                                       "helm_repo_url is a secret",
		object + "kind: ConfigMap, metadata: {name: a}}}}}":                                                        "has no namespace",
		object + "kind: Secret, metadata: {name: a}, data: {k: '?'}}}}}":                                           "is not base64",
		object + "kind: Secret, metadata: {name: a}, stringData: {k: [x]}}}}}":                                     "must be text",
		object + "kind: Namespace, metadata: &m {name: a}}, b: {apiVersion: v1, kind: Namespace, metadata: *m}}}}": "twice",
	} {
		_, got := load(t, files{"values.yaml": text})
		if !strings.HasPrefix(got, "values.yaml:") || strings.Contains(got, "\nvalues.yaml:") || !strings.Contains(got, want) || strings.Contains(got, "MARK") {
			t.Errorf("%s\ngot %s\nwant only %s", text, got, want)
		}
	}
}
