package resolve

import (
	"testing"

	"coppice.dev/coppice/internal/gotpl"
	"coppice.dev/coppice/internal/values"
)

func TestATemplatePrintsWhatWasWrittenAndComputesWithItsValue(t *testing.T) {
	const public = "mode: 0640\nhex: 0x1F\nswitch: no\nother: yes\nfile: {mode: 0640}\nblob: !!binary aGk=\n"
	const secret = "pin: 012345\nword: no\nshort: 1e3\nlogin: {password: off}\n"
	for template, want := range map[string]string{
		`{{ .Values.mode }}`: "0640",
		`chmod {{ .Values.mode | quote }} {{ printf "%s" .Values.mode }}`: `chmod "0640" 0640`,
		`{{ with .Values.mode }}{{ . }}{{ end }}`:                         "0640",
		`{{ dig "absent" "" .Values | default .Values.mode }}`:            "0640",
		`{{ .Values.mode | default "0600" | trimPrefix "0" }}`:            "640",
		`{{ range .Values.file }}{{ . }}{{ end }}`:                        "0640",
		`{{ get (merge (dict) .Values.file) "mode" }}`:                    "0640",
		`{{ tuple .Values.mode .Values.other | include "set-only-if" }}`:  "0640",
		`{{ tuple "a" .Values.switch | include "set-only-if" }}`:          "",
		`{{ add .Values.hex 1 }} {{ printf "%d" .Values.hex }}`:           "32 31",
		`{{ eq .Values.hex 31 }} {{ .Values.hex | lt 30 }}`:               "true true",
		`{{ toJson .Values.file }}`:                                       `{"mode":416}`,
		`{{ if .Values.switch }}a{{ else if .Values.other }}b{{ end }}`:   "b",
		`{{ not .Values.switch }} {{ or .Values.switch "a" }}`:            "true a",
		`{{ .Values.switch | ternary "a" "b" }} {{ .Values.switch }}`:     "b no",
		`{{ .Values.blob }}`: "hi",
		`{{ .Values.pin }} {{ .Values.word }} {{ .Values.short }}`:          "012345 no 1e3",
		`{{ .Values.pin | b64enc }} {{ .Values.word | b64enc }}`:            "MDEyMzQ1 bm8=",
		`{{ .Values.short | b64enc }}`:                                      "MWUz",
		`{{ toJson .Values.login }} {{ if .Values.word }}a{{ end }}`:        `{"password":"off"} `,
		`{{ .Values.login.password | default "none" }} {{ .Values.other }}`: "off yes",
	} {
		problems := &values.Problems{}
		root := values.Merge(
			values.Parse(values.Source{Name: "values.yaml"}, []byte(public+"x: '"+template+"'"), problems),
			values.Parse(values.Source{Name: "secrets.yaml", Secret: true}, []byte(secret), problems))
		got := New(root, Options{Engine: &gotpl.Engine{}, Problems: problems}).Value("x")
		if got.AsText() != want || problems.Failed() {
			t.Errorf("%s: got %q, %v; want %q", template, got.AsText(), problems.Err(), want)
		}
	}
}

func TestAMapThatATemplateBuildsKeepsBothTextAndValue(t *testing.T) {
	r, problems := resolver(t, "file: {mode: 0640}\n"+`x: '{{ merge (dict "owner" "root") .Values.file | include "preserve-type" }}'`)
	if got := r.Value("x", "mode"); got.AsText() != "0640" || got.Value != int64(0o640) || problems.Failed() {
		t.Errorf("got %+v, %v", got, problems.Err())
	}
}
