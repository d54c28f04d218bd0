package catalog_test

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
)

const proxied = "proxies: {https_proxy: 'http://proxy.example.net:3128', no_proxy: .example.net}\n"

func TestNodesNoProxy(t *testing.T) {
	const want = ".cluster.local,.cluster.local.,.example.net,.svc,.sylva,10.0.0.0/8,100.72.0.0/16,100.73.0.0/16,127.0.0.1,172.16.0.0/12,192.168.0.0/16,localhost"
	for text, want := range map[string]string{
		"proxies: {no_proxy: .example.net}":                             "",
		proxied + "cluster_virtual_ip: 192.0.2.2":                       want,
		proxied + "no_proxy_additional: {.example.net: false, z: true}": strings.Replace(want, ".example.net,", "", 1) + ",z",
	} {
		if got := mustLoad(t, files{"values.yaml": text}).Management().Value("cluster", "proxies", "no_proxy").AsText(); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestOnlyUnitsOnKindHaveItsRanges(t *testing.T) {
	s := mustLoad(t, files{"values.yaml": proxied, "workload-clusters/w/values.yaml": proxied + "cluster: {k8s_version: v1.34.3}"})
	for _, r := range releases(s) {
		var with []string
		for _, u := range r.Units {
			text := asJSON(u)
			if pods := strings.Contains(text, "100.100.0.0/16"); pods != strings.Contains(text, "100.96.0.0/16") {
				t.Errorf("%s has one range only", u.Name)
			} else if pods {
				with = append(with, u.Name)
			}
		}
		want := ""
		if r.Context == release.Bootstrap {
			want = "flux-system cert-manager capi-operator capi cabpk capd"
		}
		if got := strings.Join(with, " "); got != want {
			t.Errorf("in the %s context, kind's ranges are in %q, want %q", r.Context, got, want)
		}
	}
	checkHandover(t, s.Management())
}

// checkHandover checks that what bootstrap puts on the management cluster is what that cluster will want.
func checkHandover(t *testing.T, c *render.Cluster) {
	t.Helper()
	content := func(u release.Unit) string {
		var parts []any
		for _, o := range u.Objects {
			o = o.DeepCopy()
			unstructured.RemoveNestedField(o.Object, "spec", "kubeConfig")
			// The image server's host is meant to change.
			unstructured.RemoveNestedField(o.Object, "spec", "template", "spec", "image", "url")
			parts = append(parts, o.Object)
		}
		for _, s := range u.Secrets {
			parts = append(parts, s.Object.Object)
		}
		// A source is named after its unit.
		return strings.ReplaceAll(asJSON(parts), "management-cluster-flux", release.FluxUnit)
	}
	for _, u := range c.Bootstrap.Units {
		if u.Becomes == "" {
			continue
		}
		if before, after := content(u), content(unit(t, c.Release, u.Becomes)); before != after {
			t.Errorf("%s changes at the pivot, from\n%s\nto\n%s", u.Name, before, after)
		}
	}
}

func TestCosmeticEditsGiveTheSameBytes(t *testing.T) {
	var want string
	for seed := range uint64(10) {
		r := rand.New(rand.NewPCG(seed, 0))
		shuffled := func(separator string, parts ...string) string {
			r.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
			return strings.Join(parts, separator)
		}
		text := shuffled(strings.Repeat("\n# a comment", r.IntN(3))+"\n",
			"proxies: {"+shuffled(", ", "https_proxy: 'http://u:p@proxy:3128'", "no_proxy: '"+shuffled(", ", ".a", ".b", ".a", "localhost")+"'")+"}",
			"cluster: {"+shuffled(", ", "k8s_version: v1.34.3",
				"kubelet_extra_args: {"+shuffled(", ", "v: 1", "event-qps: 2", "max-pods: 3")+"}",
				"additional_files: {"+shuffled(", ", "/a: {content: a}", "/b: {content: b}")+"}",
				"machine_deployments: {"+shuffled(", ", "md0: {replicas: 1}", "md1: {replicas: 2}")+"}")+"}",
			chart+"      values: {"+shuffled(", ", "a: 1", "b: 2")+"}\n    depends_on: {"+shuffled(", ", "calico: true", "capi: true")+"}")
		if got := asJSON(releases(mustLoad(t, files{"values.yaml": text}))); seed == 0 {
			want = got
		} else if got != want {
			t.Errorf("seed %d renders differently:\n%s", seed, text)
		}
	}
}

func TestSecretsReachOnlySecrets(t *testing.T) {
	s := mustLoad(t, files{
		"values.yaml": "proxies: {https_proxy: 'http://u:MARK-proxy@proxy:3128'}\n" + chart + `      values: {url: 'db://{{ .Values._internal.password }}'}
  repo: {enabled: true, repo: git, kustomization_spec: {path: ./}, objects: {s: {apiVersion: v1, kind: Secret, metadata: {name: s}}}}
source_templates: {git: {spec: {url: "https://git.example.net/a"}}}`,
		"secrets.yaml": `
_internal: {password: MARK-computed}
source_templates: {git: {auth: {username: u, password: MARK-git}}}
cluster: {additional_files: {/etc/key: {content: MARK-file}}}
units:
  app: {helm_secret_values: {token: MARK-helm}}
  repo:
    kustomization_substitute_secrets: {A: MARK-variable}
    objects: {s: {stringData: {k: MARK-object}}}`,
	})
	hidden := checkSecrets(t, s)
	for _, marker := range []string{"proxy", "computed", "git", "file", "helm", "variable", "object"} {
		if !strings.Contains(hidden, "MARK-"+marker) {
			t.Errorf("the %s secret reaches no Secret", marker)
		}
	}
	checkHandover(t, s.Management())
}

// checkSecrets checks that MARK is nowhere but in the data of Secrets, and returns that data.
func checkSecrets(t *testing.T, s *render.Site) string {
	t.Helper()
	var hidden strings.Builder
	for _, r := range releases(s) {
		artifact, err := r.Files()
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range artifact {
			if strings.Contains(string(f.Content), "MARK") || strings.Contains(string(f.Content), "\nkind: Secret\n") {
				t.Errorf("%s of the %s artifact holds a secret:\n%s", f.Path, r.Context, f.Content)
			}
		}
		for _, u := range r.Units {
			for _, secret := range u.Secrets {
				if strings.Contains(asJSON(release.Masked(secret.Object)), "MARK") {
					t.Errorf("%s shows a secret", secret.Object.GetName())
				}
				for _, encoded := range secret.Object.Object["data"].(map[string]any) {
					content, _ := base64.StdEncoding.DecodeString(encoded.(string))
					hidden.Write(content)
				}
			}
		}
	}
	return hidden.String()
}
