package site

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"coppice.dev/coppice/internal/values"
)

type files map[string]string

func load(t *testing.T, content files) (*Site, string) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var problems values.Problems
	s, err := Load(t.Context(), dir, Options{}, &problems)
	if err != nil {
		return nil, err.Error()
	}
	return s, values.Mistakes(problems.All()).Error()
}

func sources(c *Cluster) string {
	var names []string
	for _, layer := range c.Layers {
		names = append(names, layer.Pos.Source.Name)
	}
	return strings.Join(names, " ")
}

func TestLayersOfAPlainSite(t *testing.T) {
	s, messages := load(t, files{
		"values.yaml": "a: 1", "secrets.yaml": "b: 1", "README.md": "", "values.yaml.bak": "",
		"workload-clusters/values.yaml": "a: 2", "workload-clusters/.hidden/x": "",
		"workload-clusters/w/values.yaml": "a: 3", "workload-clusters/w/secrets.yaml": "b: 3",
	})
	if messages != "" {
		t.Fatal(messages)
	}
	if got := sources(s.Management); got != "secrets.yaml values.yaml" || !s.Management.Layers[0].HasSecret() {
		t.Errorf("the management cluster has %s", got)
	}
	if got := sources(s.Workloads[0]); got != "workload-clusters/values.yaml workload-clusters/w/secrets.yaml workload-clusters/w/values.yaml" {
		t.Errorf("the workload cluster has %s", got)
	}
}

func TestNothingIsPassedOverInSilence(t *testing.T) {
	for name, want := range map[string]string{
		"secrets.yml":                                "Rename it to secrets.yaml",
		"secret.yaml":                                "Did you mean secrets.yaml?",
		"coppice.yaml.txt":                           "Did you mean coppice.yaml?",
		"workload_clusters/w/values.yaml":            "Did you mean workload-clusters?",
		"workload-clusters/w.yaml":                   "A workload cluster is a directory",
		"workload-clusters/coppice.yaml":             "does not read this file here",
		"workload-clusters/w/secrets.yaml":           "has neither values.yaml nor kustomization.yaml",
		"workload-clusters/Edge_A/values.yaml":       "cannot name a namespace",
		"workload-clusters/sylva-system/values.yaml": "another cluster has the namespace",
	} {
		if _, got := load(t, files{"values.yaml": "", name: ""}); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %s", name, got, want)
		}
	}
}

func TestSettings(t *testing.T) {
	for text, want := range map[string]string{
		"registry: {push: r.example.net/c, pull: }": "",
		"format: 2": "format is not one that this coppice knows",
		"registry: {push: 'https://r.example.net'}":        "registry.push is no registry address",
		"registry: {push: 'u:MARK@r.example.net'}":         "registry.push is no registry address",
		"registry: {pull: r.example.net}":                  "registry has no address",
		"registry: {push: r.example.net, password: MARK}":  "only one of username and password",
		"registry: {push: r.example.net, pw: MARK}":        "unknown key registry.pw",
		"registry: {push: r.example.net, ca: /etc/ca.pem}": "holds no certificate",
		"kind: {pod_subnet: 100.100.0.0}":                  "kind.pod_subnet is no address range",
		"kind: {pod_subnet: 100.96.0.0/12}":                "overlap",
	} {
		_, got := load(t, files{"values.yaml": "", "coppice.yaml": text})
		if !strings.Contains(got, want) || (got == "") != (want == "") || strings.Contains(got, "MARK") {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func environment(changes files) files {
	content := files{
		"kustomization.yaml": `
resources: [release.yaml]
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator: [{name: mine, files: [values=values.yaml]}]
secretGenerator: [{name: hidden, files: [secrets=secrets.yaml]}]`,
		"release.yaml": `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: sylva-units, namespace: sylva-system}
spec:
  valuesFrom:
    - {kind: ConfigMap, name: mine, valuesKey: values}
    - {kind: Secret, name: hidden, valuesKey: secrets}
    - {kind: Secret, name: absent, optional: true}
  values:
    c: inline`,
		"values.yaml":  "\na: plain\nb: plain\nc: plain",
		"secrets.yaml": "b: MARK\nc: MARK",
	}
	for name, text := range changes {
		old, replacement, isEdit := strings.Cut(text, " => ")
		if isEdit {
			text = strings.Replace(content[name], old, replacement, 1)
		}
		content[name] = text
	}
	return content
}

func TestEnvironmentKeepsFluxsOrderAndTheLines(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("\r\na: plain\r\n")
	for _, changes := range []files{nil, {"values.yaml": utf16}} {
		s, messages := load(t, environment(changes))
		if messages != "" {
			t.Fatal(messages)
		}
		merged := values.Merge(s.Management.Layers...)
		for key, want := range map[string]string{"a": "values.yaml:2", "b": "secrets.yaml:1", "c": "release.yaml:10"} {
			if n := merged.At(key); n.Where().String() != want || n.HasSecret() != (key == "b") {
				t.Errorf("%s is %+v, want it from %s", key, n, want)
			}
		}
	}
}

func TestEnvironmentMistakes(t *testing.T) {
	for want, changes := range map[string]files{
		"merges into or replaces hidden, which no base":      {"kustomization.yaml": "name: hidden, => name: hidden, behavior: merge, literals: [a=MARK],"},
		"kustomize cannot build it":                          {"kustomization.yaml": "release.yaml => missing.yaml"},
		"builds no HelmRelease named sylva-units":            {"release.yaml": "name: sylva-units => name: other"},
		"valuesFrom names the key value of":                  {"release.yaml": "valuesKey: values => valuesKey: value"},
		"does not apply its ConfigMap mine":                  {"release.yaml": "- {kind: ConfigMap => # "},
		"the kustomization does not use this file":           {"kustomization.yaml": "=values.yaml => =other.yaml", "other.yaml": "a: 1"},
		"secrets.yaml: invalid YAML":                         {"secrets.yaml": "b: *MARK"},
		"release.yaml:11:5: duplicate key c":                 {"release.yaml": "c: inline => c: inline\n    c: again"},
		"duplicate key op, first set on line 1 of this text": {"kustomization.yaml": "resources: => patches: [{patch: '[{op: add, op: remove}]'}]\nresources:"},
		"values.yaml:2:1: duplicate key a":                   {"values.yaml": "a: 1\na: 2"},
	} {
		if _, got := load(t, environment(changes)); !strings.Contains(got, want) || strings.Contains(got, "MARK") {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestARemoteBaseThatMayChangeIsAWarning(t *testing.T) {
	for base, warns := range map[string]bool{
		"https://git.example.net/a.git//base?ref=main":                       true,
		"git@git.example.net:a/b.git//base":                                  true,
		"https://git.example.net/a.git//base?ref=" + strings.Repeat("a", 40): false,
		"../base": false,
	} {
		var problems values.Problems
		(&reader{problems: &problems}).check(readFile{path: "kustomization.yaml", content: []byte("components:\n- " + base)})
		if got := problems.All(); problems.Failed() || (len(got) == 1) != warns {
			t.Errorf("%s gives %v", base, got)
		}
	}
}
