package gotpl

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/limit"
)

// lazy is a map in which the key "trap" cannot be computed.
type lazy map[string]any

var errTrap = errors.New("computed the trap")

func (l lazy) Get(key string) (any, bool, error) {
	if key == "trap" {
		return nil, false, errTrap
	}
	v, ok := l[key]
	return v, ok, nil
}

func (l lazy) Undefined(key string) error { return fmt.Errorf("no %s", key) }

func (l lazy) Value() (any, error) {
	if _, ok := l["trap"]; ok {
		return nil, errTrap
	}
	return map[string]any(l), nil
}

func (l lazy) Include(name string, argument any) (string, error) {
	return fmt.Sprintf("%s(%v)", name, argument), nil
}

func data() lazy {
	return lazy{"V": lazy{"trap": nil, "n": int64(2), "s": "x", "l": []any{"a", "b"}, "m": lazy{"b": 2, "a": 1, "c": 3}}}
}

func TestRun(t *testing.T) {
	var engine Engine
	for text, want := range map[string]string{
		`{{ .V.s }} {{ $.V.m.a }} {{ (.V).n }}`:                       "x 1 2",
		`{{ $v := .V }}{{ with $v }}{{ .s }}{{ end }}`:                "x",
		`{{ if .V }}yes{{ end }}`:                                     "yes",
		`{{ index .V "l" 1 }} {{ .V | dig "m" "z" "none" }}`:          "b none",
		`{{ hasKey .V "z" }} [{{ get .V "z" }}]`:                      "false []",
		`{{ range $k, $v := .V.m }}{{ $k }}{{ $v }}{{ end }}`:         "a1b2c3",
		`{{ range .V.l }}{{ include "h" . }}{{ end }}`:                "h(a)h(b)",
		`{{ range list }}x{{ else }}empty{{ end }}`:                   "empty",
		`{{ keys .V.m }} {{ values .V.m }}`:                           "[a b c] [1 2 3]",
		`{{ .V.m | toYaml | fromYaml | toJson }}`:                     `{"a":1,"b":2,"c":3}`,
		`{{ or .V.s .V.trap }} {{ and false .V.trap }}`:               "x false",
		`{{ (semver "1.2.3").Minor }} {{ eq .V.n 2 }}`:                "2 true",
		`{{ (semver "1.2.3").Compare (semver "1.3.0") }}`:             "-1",
		`{{ first list | default "d" }} {{ tpl .V.s dict }}`:          "d x",
		`{{ until 2 }}{{ until -2 }}{{ untilStep 0 5 2 }}{{ seq 2 }}`: "[0 1][0 -1][0 2 4]1 2",
		`{{ "a" | repeat 2 | replace "a" "b" | nindent 1 }}`:          "\n bb",
	} {
		if got, err := engine.Run(text, data(), &Budget{}); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestRunErrors(t *testing.T) {
	t.Setenv(limit.TimeVariable, "10m") // the counts must come first on a slow machine too
	var engine Engine
	for text, want := range map[string]string{
		`{{ .V.z | default "x" }}`:          "no z",
		`{{ index .V "z" }}`:                "no z",
		`{{ (dict "a" 1).b }}`:              "the key b is not defined",
		`{{ .V.s.z }}`:                      "cannot read the key z of text",
		`{{ index .V.l 2 }}`:                "a list of 2 has no item 2",
		`{{ toJson .V }}`:                   "computed the trap",
		`{{ required "set it" "" }}`:        "set it",
		`{{ .V.s`:                           "unclosed action",
		`{{ if false }}{{ uper }}{{ end }}`: "there is no function uper",
		`{{ now }}`:                         "now is not available",
		`{{ env "HOME" }}`:                  "env is not available",
		`{{ randAlpha 3 }}`:                 "randAlpha is not available",
		`{{ define "a" }}x{{ end }}y`:       "define, block and template",
		`{{ $ = 1 }}`:                       "$ cannot be assigned",
		`{{ tpl "{{ 1 }}" dict }}`:          "tpl cannot run a template",

		`{{ range 99999999999 }}{{ end }}`:                             "the cluster's templates loop more than",
		`{{ range 999 }}{{ $_ := repeat 9999999 "x" }}{{ end }}`:       "the cluster's templates compute more than",
		`{{ repeat 99999999999 "x" }}`:                                 "it produces more than",
		`{{ until 99999999999 }}`:                                      "it produces more than",
		`{{ seq 99999999999 }}`:                                        "it produces more than",
		`{{ indent 99999999999 "x" }}`:                                 "it produces more than",
		`{{ $s := repeat 999999 "x" }}{{ replace "x" $s $s }}`:         "it produces more than",
		`{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`: "it produces more than",
		`{{ $l := list }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}`: "it produces more than",
		`{{ $s := repeat 999999 "x" }}{{ range 99 }}{{ $s }}{{ end }}`: "it produces more than",
		`{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ $d }}`:         "it builds a value that contains itself",
	} {
		if _, err := engine.Run(text, data(), &Budget{}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzRun(f *testing.F) {
	for _, seed := range []string{`{{ .V.m | toJson }}`, `{{ range $i, $v := .V.l }}{{ break }}{{ end }}`, `{{ (index .V "m").a 1 }}`, `{{ nil | .V }}`, `{{ include }}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var engine Engine
		first, err := engine.Run(text, data(), &Budget{})
		if second, again := engine.Run(text, data(), &Budget{}); (err == nil) != (again == nil) || first != second && !strings.Contains(text, "%p") {
			t.Errorf("gives %q, %v and then %q, %v", first, err, second, again)
		}
	})
}
