package helpers

import (
	"strings"
	"testing"
	"time"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
)

// These tests put each helper in place by hand. test/sylva compares them with the chart's own templates.

func run(t *testing.T, values, text string, opts engine.Options) (string, error) {
	t.Helper()
	var set engine.Set
	if err := set.Add("test", text+`{{ define "unit-def" }}{{ index (first .).Values.units (last .) | toJson }}{{ end }}{{ define "interpret-for-test" }}{{ last . | ternary "true" "" }}{{ end }}`); err != nil {
		t.Fatal(err)
	}
	return set.NewRun(opts).Execute("test", map[string]any{"Values": codec.FromYAML(values)})
}

func TestInterpreting(t *testing.T) {
	opts := engine.Options{Helpers: map[string]engine.Helper{interpretTemplate: interpreter{raw: true}.helper}}
	for value, want := range map[string]string{
		`"{{ .Values.again }}"`:                                        `"end"`,
		`{"{{ .Values.again }}": "{{}}"}`:                              `{"end":"{{}}"}`,
		`[' {"encapsulated-result":{{ list 1 "{{ 2 }}" | toJson }}}']`: `[[1,"2"]]`,
		`{a: "{{ \"` + omitted + `\" }}", b: [` + omitted + `, null]}`: `{"b":[null]}`,
		`{(raw): "{{ kept }}"}`:                                        `"《 kept }}"`,
		`"{{ .Values.it }}"`:                                           "a value refers to itself",
		`{deep: "{{ fail \"no\" }}"}`:                                  "no (in the value deep)",
	} {
		got, err := run(t, "{again: '{{ \"end\" }}', it: "+value+"}", `{{ (tuple . .Values.it | include "interpret-inner-gotpl" | fromJson).result | toJson }}`, opts)
		if got != want && (err == nil || !strings.HasSuffix(err.Error(), want)) {
			t.Errorf("%s gives %s, %v, want %s", value, got, err, want)
		}
	}
}

func TestMergingAppendsListsAndCopiesMaps(t *testing.T) {
	got, err := run(t, "{a: {l: [1], e: [], k: {x: 1}}, b: {l: [2], e: [], k: text, m: {v: 1}}, c: {m: {v: 2}}}",
		`{{ tuple .Values.a .Values.b .Values.c | include "merge" }}{{ toJson .Values.a }}{{ .Values.b.m.v }}`, engine.Options{Silent: map[string]engine.Helper{"merge": mergeAppend}})
	if want := `{"e":null,"k":"text","l":[1,2],"m":{"v":2}}1`; got != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestDependencies(t *testing.T) {
	const diamond = "units: {a: {depends_on: {b: true, c: true, x: false}}, b: {depends_on: {d: true}}, c: {depends_on: {d: true}}, d: {depends_on: null}}"
	const circle = "units: {a: {depends_on: {b: true}}, b: {depends_on: {a: true}}}"
	for _, c := range []struct {
		helper       engine.Helper
		values, want string
	}{
		{eachDependencyOnce, diamond, "[b d c]"},
		{everyPathOfDependencies, diamond, "[b d c d]"},
		{eachDependencyOnce, circle, "[b a]"},
		{noCircleOfDependencies, circle, "circular dependency: a -> b -> a"},
	} {
		opts := engine.Options{Helpers: map[string]engine.Helper{interpretTemplate: interpreter{}.helper, "all": c.helper}}
		got, err := run(t, c.values, `{{ (tuple . "a" list dict | include "all" | fromJson).result }}`, opts)
		if got != c.want && (err == nil || !strings.HasSuffix(err.Error(), c.want)) {
			t.Errorf("got %s, %v, want %s", got, err, c.want)
		}
	}
}

func TestAnUnknownVersionRunsItsOwnTemplate(t *testing.T) {
	var set engine.Set
	if err := set.Add("test", `{{ define "interpret-inner-gotpl" }}{"result": "own"}{{ end }}{{ (tuple . "x" | include "interpret-inner-gotpl" | fromJson).result }}`); err != nil {
		t.Fatal(err)
	}
	opts, uses := For(&set)
	if got, err := set.NewRun(opts).Execute("test", map[string]any{}); got != "own" || len(uses) != 1 || uses[0].Go {
		t.Errorf("got %s, %v, %+v", got, err, uses)
	}
}

func TestAnUnknownVersionGetsMoreTime(t *testing.T) {
	for text, want := range map[string]time.Duration{"another chart": 0, `{{ define "` + interpretTemplate + `" }}new{{ end }}`: TimeWithout} {
		var set engine.Set
		if err := set.Add("test", text); err != nil {
			t.Fatal(err)
		}
		if opts, _ := For(&set); opts.MaxTime != want {
			t.Errorf("%s: got %s, want %s", text, opts.MaxTime, want)
		}
	}
}
