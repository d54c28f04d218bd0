package helm_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
	"coppice.dev/coppice/internal/helm/helmtest"
)

// chart writes the files of a txtar archive, and a Chart.yaml if it has none.
func chart(t testing.TB, files string) string {
	t.Helper()
	dir := t.TempDir()
	for _, f := range txtar.Parse([]byte("-- Chart.yaml --\napiVersion: v2\nname: small\nversion: 1.2.3\n" + files)).Files {
		path := filepath.Join(dir, f.Name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, f.Data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func render(dir string, req helm.Request, facts helm.Facts) (string, error) {
	c, err := helm.Load(dir)
	if err != nil {
		return "", err
	}
	return helmtest.Coppice(c, req, facts)
}

// agree checks that coppice prints what Helm prints, or fails as it does, and returns that.
func agree(t *testing.T, dir string, req helm.Request, facts helm.Facts) (got string, err error) {
	t.Helper()
	req.Name, req.Namespace = "first", "space"
	want, wantErr := helmtest.Helm(dir, req, facts)
	if got, err = render(dir, req, facts); (err == nil) != (wantErr == nil) {
		t.Errorf("coppice: %v\nHelm: %v\n%s%s", err, wantErr, got, want)
	} else if difference := helmtest.Difference(got, want); difference != "" {
		t.Error(difference)
	}
	return got, err
}

const sampleValues = `-- values.yaml --
text: hello
number: 3
fraction: 1.5
big: 12345678
"yes": true
nothing: null
empty: {}
list: [a, 2, null, {k: v}]
map: {b: 1, a: {deep: x}, z: null}
template: "{{ .Values.text }} {{ .Values.missing }}"
-- files/one.txt --
first
second
-- files/two.conf --
other
-- templates/_helpers.tpl --
{{- define "json" }} {{ dict "got" . | toJson }}
{{ end }}
{{- define "noisy" }}x{{ dict "got" . | toJson }}{{ end }}
{{- define "array" }}{{ list . | toJson }}{{ end }}
{{- define "show" }}<{{ . }}>{{ end }}
{{- define "loop" }}{{ include "loop" . }}{{ end }}
`

// templateOf is a file that prints a text's result as one string, whatever it holds.
func templateOf(text string) string {
	return "-- templates/out.yaml --\n{{ define \"it\" }}" + text + "{{ end }}\nit: {{ include \"it\" . | toJson }}\n"
}

func TestTemplatesAgreeWithHelm(t *testing.T) {
	content, err := os.ReadFile("testdata/templates.txt")
	if err != nil {
		t.Fatal(err)
	}
	facts := helm.Facts{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "known", "namespace": "space"}, "data": map[string]any{"a": "b"}}}
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		text, mustFail := strings.CutPrefix(line, "! ")
		t.Run("", func(t *testing.T) {
			helmtest.Pinned(t, func(t *testing.T) {
				_, err := agree(t, chart(t, sampleValues+templateOf(text)), helm.Request{}, facts)
				if t.Failed() || (err != nil) != mustFail || err != nil && strings.Contains(err.Error(), "\n") {
					t.Errorf("%s: %v", line, err)
				}
			})
		})
	}
}

// Each of these runs between two rounds of questions, and all but the first change an answer.
func TestRememberedTemplatesSeeEveryChange(t *testing.T) {
	const helpers = `-- values.yaml --
units: {a: {state: 1, list: [{x: 1}]}, b: {state: 2}}
count: 0
-- templates/_helpers.tpl --
{{- define "state" }}{{ index (first .).Values.units (last .) | toJson }}{{ end }}
{{- define "named" }}{{ $_ := set (first .).Values "_name" (last .) }}{{ (first .).Values._name }}{{ end }}
{{- define "reads" }}{{ (first .).Values._name }}{{ end }}
{{- define "digs" }}{{ get (first .).Values "_name" }}{{ end }}
{{- define "hashes" }}{{ list (first .).Values 1 | toJson }}{{ end }}
{{- define "nested" }}{{ include "reads" . }}{{ end }}
{{- define "counts" }}{{ $v := (first .).Values }}{{ $_ := set $v "count" (add1 $v.count) }}{{ $v.count }}{{ end }}
{{- define "round" }}
{{- range $name := list "state" "reads" "named" "reads" "digs" "hashes" "nested" }}{{ range list "a" "b" }}{{ include $name (tuple $ .) }} {{ end }}{{ end }}
{{- $_ := set (include "state" (tuple $ "a") | fromJson) "state" "only the caller's" }}{{ include "state" (tuple $ "a") | fromJson }}
{{- $_ := include "named" (tuple $ "a") }}{{ range list "reads" "digs" "hashes" "nested" }}{{ include . (tuple $ "a") }}{{ end }}
{{- end }}
`
	options := engine.Options{Remember: strings.Fields("state named reads digs hashes nested counts"), Scratch: []string{"_name"}}
	for _, change := range []string{
		``,
		`{{ $_ := set .Values.units.a "state" 5 }}`,
		`{{ $_ := unset .Values.units.a "state" }}`,
		`{{ $_ := set (first .Values.units.a.list) "x" 5 }}`,
		`{{ $_ := mergeOverwrite .Values (dict "units" (dict "a" (dict "state" 5))) }}`,
		`{{ $_ := mergeOverwrite (dict) (dict "alias" .Values.units.a) (dict "alias" (dict "state" 5)) }}`,
		`{{ $_ := set . "Values" (deepCopy .Values) }}{{ include "round" . }}{{ $_ := set .Values.units.a "state" 5 }}`,
		`{{ $m := dict "y" 1 }}{{ $_ := merge .Values.units.a (dict "more" $m) }}{{ include "round" . }}{{ $_ := set $m "y" 2 }}`,
		`{{ include "counts" (tuple . "a") }}{{ include "counts" (tuple . "a") }}`,
		`{{ tpl "{{ define \"state\" }}local{{ end }}{{ include \"round\" . }}" . }}`,
	} {
		dir := chart(t, helpers+templateOf(`{{ $_ := set . "Values" (.Values | toJson | fromJson) }}{{ include "round" . }}`+change+`{{ include "round" . }}`))
		if _, err := agree(t, dir, helm.Request{Engine: options}, nil); err != nil || t.Failed() {
			t.Fatalf("%s: %v", change, err)
		}
	}
}

func TestValuesThatAreReloadedInEveryFileAgreeWithHelm(t *testing.T) {
	const reload = `{{ $_ := set . "Values" (include "all" . | fromJson) }}`
	files := "-- values.yaml --\na: {b: 1}\nc: {b: 1}\n-- templates/_all.tpl --\n{{ define \"all\" }}{{ .Values | toJson }}{{ end }}\n"
	// Helm renders them backwards by name.
	for i, text := range []string{
		reload, reload + `{{ $_ := set .Values.a "n" 1 }}`, reload + `{{ kindOf .Values.a.n }}{{ $_ := set .Values "c" .Values.a }}`,
		reload + `{{ $_ := set .Values "c" .Values.a }}`, reload + `{{ $_ := set .Values.a "b" "only a" }}`, reload,
		`{{ $old := .Values }}` + reload + `{{ $_ := set $old "lost" 1 }}`, reload + `{{ $_ := merge .Values (dict "m" 1) }}`, reload + `{{ kindOf .Values.m }}`,
	} {
		files += fmt.Sprintf("-- templates/%d.yaml --\nit: '%s {{ toJson .Values }}'\n", 9-i, text)
	}
	if _, err := agree(t, chart(t, files), helm.Request{}, nil); err != nil {
		t.Error(err)
	}
}

func TestOnlyWhatIsPureIsRemembered(t *testing.T) {
	lookups := 0
	c, err := helm.Load(chart(t, `-- templates/_helpers.tpl --
{{ define "looks" }}{{ lookup "v1" "Secret" "a" "b" }}{{ end }}{{ define "random" }}{{ randAlphaNum 30 }}{{ end }}
-- templates/out.yaml --
same: {{ range list "looks" "random" }}{{ eq (include . (tuple $ "a")) (include . (tuple $ "a")) }}{{ end }}
`))
	if err != nil {
		t.Fatal(err)
	}
	result, err := c.Render(helm.Request{Engine: engine.Options{Remember: []string{"looks", "random"}, Lookup: func(_, _, _, _ string) (map[string]any, error) {
		lookups++
		return nil, nil
	}}})
	if err != nil || lookups != 1 || result.Manifests[0].Text != "same: truefalse" {
		t.Errorf("%d lookups, %v, %v", lookups, result, err)
	}
}

func TestChartsAgreeWithHelm(t *testing.T) {
	const dump = "kind: Dump\nname: {{ .Chart.Name }}\nvalues: {{ toJson .Values }}\nfiles: {{ len .Files }}\n"
	const files = `-- values.yaml --
a: {b: 1, c: null, d: {e: 2}}
gone: here
global: {region: north}
sub: {x: parent, y: null}
-- .helmignore --
*.bak
-- notes.bak --
-- templates/NOTES.txt --
not: [YAML
-- templates/dump.yaml --
` + dump + `-- templates/kinds.yaml --
---
kind: Zebra
---
---
kind: Namespace
--- # a comment
kind: Job
metadata: {annotations: {helm.sh/hook: "Pre-Install, test", n: 1}}
---
kind: Job
metadata: {annotations: {helm.sh/hook: unheard-of}}
---
# only a comment
---
kind: Secret
name: {{ include "library.name" . }}

-- charts/library/Chart.yaml --
{apiVersion: v2, name: library, version: 1.0.0, type: library}
-- charts/library/templates/_name.tpl --
{{ define "library.name" }}{{ .Template.Name }}{{ end }}
-- charts/library/templates/never.yaml --
{{ fail "a library prints nothing" }}
-- charts/sub/Chart.yaml --
{apiVersion: v2, name: sub, version: 1.0.0}
-- charts/sub/values.yaml --
{x: own, "y": own, z: own, exports: {data: {exported: 1}}}
-- charts/sub/templates/dump.yaml --
` + dump
	for _, dependency := range []string{"", "{name: sub, version: 1.0.0}", "{name: sub, version: 1.0.0, condition: sub.enabled}", "{name: sub, version: 1.0.0, alias: other, import-values: [data]}"} {
		dir := chart(t, "dependencies: ["+dependency+"]\n"+files)
		for _, given := range []string{"{}", "{gone: null, new: null, a: {b: null, f: null, d: text}}", "{a: text, sub: {enabled: false, z: null}, global: {zone: 1}}"} {
			if _, err := agree(t, dir, helm.Request{Values: codec.FromYAML(given)}, nil); err != nil || t.Failed() {
				t.Fatalf("with the dependency %s and the values %s: %v", dependency, given, err)
			}
		}
	}
}

func TestFailuresAreOneLine(t *testing.T) {
	for text, want := range map[string]string{
		`{{ include "it" . }}{{ define "it" }}{{ fail "two\nlines" }}{{ end }}`: "execution error at (small/templates/out.yaml:1:3): two lines",
		`{{ tpl "{{ .Values.a.b }}" . }}`:                                       "execution error at (small/templates/out.yaml:1:3): at <.Values.a.b>: nil pointer evaluating interface {}.b",
		`{{ nope }}`:                                                            `parse error at small/templates/out.yaml:1: function "nope" not defined`,
		`{{ env "HOME" }}`:                                                      `function "env" not defined`,
		`a: [`:                                                                  "YAML parse error on small/templates/out.yaml",
		`metadata: [a]`:                                                         "YAML parse error on small/templates/out.yaml",
		`{{ range 1000 }}{{ repeat 1000000 "x" }}{{ end }}`:          "it produces more than 32 MiB",
		`{{ $_ := set .Values "a" .Values }}{{ toYaml .Values }}`:    "holds itself",
		`{{ $a := dict }}{{ $_ := merge $a (dict "a" $a) }}{{ $a }}`: "holds itself",
	} {
		if _, err := render(chart(t, "-- templates/out.yaml --\n"+text), helm.Request{}, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: %v, want %s", text, err, want)
		}
	}
}

func TestPinningFixesClockAndChance(t *testing.T) {
	dir := chart(t, templateOf(`{{ now }} {{ randAlphaNum 9 }} {{ uuidv4 }} {{ htpasswd "a" .Values.p }} {{ (genSignedCert "a" nil nil 1 (genCA "b" 1)).Key }} {{ keys (dict "b" 1 "a" 2 "c" 3) }}`))
	seen := map[string]string{}
	for _, pin := range []int{1, 1, 2} {
		for _, password := range []string{"x", "y"} {
			out, err := render(dir, helm.Request{Values: map[string]any{"p": password}, Engine: engine.Options{Pin: pin}}, nil)
			if err != nil {
				t.Fatal(err)
			}
			seen[out] = fmt.Sprint(pin, password)
		}
	}
	if len(seen) != 4 {
		t.Errorf("two pins and two passwords give %v", seen)
	}
}
