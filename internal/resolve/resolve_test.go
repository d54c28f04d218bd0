package resolve

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/gotpl"
	"coppice.dev/coppice/internal/values"
)

const known = `
count: 3
short: 1.30
list: [a, b]
account: {user: bob}
`

func resolver(t *testing.T, text string) (*Resolver, *values.Problems) {
	t.Helper()
	problems := &values.Problems{}
	root := values.Merge(
		values.Parse(values.Source{Name: "known.yaml"}, []byte(known), problems),
		values.Parse(values.Source{Name: "secrets.yaml", Secret: true}, []byte("account: {password: MARK}\nodd: 'a{{b'"), problems),
		values.Parse(values.Source{Name: "values.yaml"}, []byte(text), problems))
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	helpers := map[string]Helper{"scope": func(c *Call, _ []any) (string, error) { return fmt.Sprint(c.Scope), nil }}
	return New(root, Options{Engine: &gotpl.Engine{}, Namespace: "ns", Helpers: helpers, Problems: problems}), problems
}

func TestValue(t *testing.T) {
	for text, want := range map[string]string{
		`x: '{{ .Values.count }}/{{ .Values.short }}/{{ .Release.Namespace }}'`:               `"3/1.30/ns"`,
		`x: '{{ .Values.count | include "preserve-type" }}'`:                                  `3`,
		"x: '{{ add1 .Values.z }}'\nz: '{{ include \"preserve-type\" 1 }}'":                   `"2"`,
		`x: [a, '{{ tuple "b" false | include "set-only-if" }}', c]`:                          `["a","c"]`,
		`x: {a: '{{ dig "z" nil .Values | include "set-if-defined" }}'}`:                      `{}`,
		`x: '{{ "" | include "as-bool" }}'`:                                                   `false`,
		`x: '{{ tuple (include "as-bool" "true") true | include "set-only-if" }}'`:            `true`,
		`x: '{{ list 1 (tuple 2 false | include "set-only-if") | include "preserve-type" }}'`: `[1]`,
		`x: '{{ tuple . "list" | include "interpret" }}{{ first .Values.list }}'`:             `"a"`,
		`x: '{{ tuple . "true" "a" "b" | include "interpret-ternary" }}'`:                     `"a"`,
		`x: '{{ if tuple . "false" | include "interpret-for-test" }}a{{ else }}b{{ end }}'`:   `"b"`,
		`x: {'{{ .Values.x.name }}': 1, name: key}`:                                           `{"key":1,"name":"key"}`,
		`x: {a: '{{ .Values.x.b }}', b: '{{ .Values.x.c }}', c: end}`:                         `{"a":"end","b":"end","c":"end"}`,
		"x: '{{ .Values.z }}!'\nz: {(raw): '{{ .Values.count }}'}":                            `"{{ .Values.count }}!"`,
		`x: ['{{ $_ := set .Values.account "user" "eve" }}', '{{ .Values.account.user }}']`:   `["","bob"]`,
		`x: '{{ .Values.account.password | b64enc }}'`:                                        `"(secret)"`,
		`x: '{{ .Values.account | include "preserve-type" }}'`:                                `{"password":"(secret)","user":"bob"}`,
		`x: '{{ omit .Values.account "password" | include "preserve-type" }}'`:                `{"user":"(secret)"}`,
		`x: 'http://{{ .Values.account.user }}:{{ "pw" }}@proxy'`:                             `"(secret)"`,
		`x: '{{ .Values.odd }}'`: `"(secret)"`,
	} {
		r, problems := resolver(t, text)
		if got, _ := json.Marshal(r.Value("x").Masked()); string(got) != want || problems.Failed() {
			t.Errorf("%s: got %s, %v; want %s", text, got, problems.Err(), want)
		}
	}
}

func TestEachMistakeGivesOneMessage(t *testing.T) {
	chain := "x: '{{ .Values.a0 }}'\n"
	for i := range maxChain + 1 {
		chain += fmt.Sprintf("a%d: '{{ .Values.a%d }}'\n", i, i+1)
	}
	for text, want := range map[string]string{
		"x: '{{ .Values.z }}'\nz: '{{ .Values.cuont }}'":        "values.yaml:2:1: z: it reads cuont, which is not defined",
		"x: '{{ .Values.z }}'\nz: '{{ .Values.x }}'":            "values.yaml:1:1: values refer to each other in a cycle: x -> z -> x",
		"x: {a: '{{ toJson .Values.x }}'}":                      "cycle: x.a -> x.a",
		"x: '{{ .Values.count }}'\ncount:":                      "values.yaml:2:1: count is blank",
		`x: '{{ .Value.count }}'`:                               "Did you mean .Values?",
		`x: '{{ uper "a" }}'`:                                   "Did you mean upper?",
		`x: '{{ include "preserve_type" 1 }}'`:                  "Did you mean preserve-type?",
		`x: 'a{{ include "preserve-type" 1 }}'`:                 "must give the whole value",
		`x: '{{ b64dec "/w==" }}'`:                              "bytes that are no text",
		`x: {'{{ "a" }}': 1, a: 2}`:                             "both come to x.a",
		`x: {(raw): a, b: c}`:                                   "other keys beside (raw)",
		`x: {'{{ .Values.account.password }}': 1}`:              "a key of x is (secret)",
		`x: '{{ fail .Values.account.password }}'`:              "it involves a secret",
		`x: '{{ index .Values .Values.account.password }}'`:     "it reads (secret)",
		`x: '{{ include .Values.account.password 1 }}'`:         "it involves a secret",
		`x: '{{ include "as-bool" .Values.account.password }}'`: "it involves a secret",
		chain: "a chain of more than",
	} {
		r, problems := resolver(t, text)
		r.Value("x")
		if all := problems.All(); len(all) != 1 || !strings.Contains(all[0].Error(), want) || strings.Contains(all[0].Error(), "MARK") {
			t.Errorf("%.60s: got %v, want %s", text, problems.Err(), want)
		}
	}
}

func TestAUnitsScopeStaysInTheUnit(t *testing.T) {
	r, _ := resolver(t, `
shared: '{{ include "scope" . }}'
units:
  a: '{{ .Values._unit_name_ }} {{ include "scope" . }} {{ .Values.shared }}'`)
	if got := r.In(Scope{Unit: "a", OnKind: true}, "units", "a").Text; got != "a {a true} { false}" {
		t.Errorf("on kind: got %s", got)
	}
	if got := r.Value("units", "a").Text; got != "a {a false} { false}" {
		t.Errorf("afterwards: got %s", got)
	}
}
