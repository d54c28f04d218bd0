package sylva

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
	"coppice.dev/coppice/internal/sylva/helpers"
)

// generator makes values that use what the Go helpers stand in for.
type generator struct {
	*rand.Rand
	units []string
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) value(depth int) any {
	unit := pick(g, g.units...)
	switch kind := g.IntN(5); {
	case kind == 0 && depth > 0:
		return []any{g.value(depth - 1), g.value(depth - 1)}
	case kind < 3 && depth > 0:
		key := func() string {
			return pick(g, "a", "b", "c10", "c9", "{{ .Values.cluster.name }}", "{{ .Release.Namespace }}")
		}
		return map[string]any{key(): g.value(depth - 1), key(): g.value(depth - 1), key(): g.value(depth - 1)}
	}
	return pick[any](g, nil, true, 3.0, 1.5, 1e6, int64(7), "", "yes", "1.30", "two\nlines \n", "<a & b>", "é 💥", "{{}}", "{{ 1 }}", []any{}, map[string]any{},
		"{{ .Values.nothing }}", "{{ .Values.cluster.k8s_version }}", "{{ .Values._unit_name_ }}", "{{ .Values._kustomization_name_ }}",
		`{{ .Values.ntp | include "preserve-type" }}`, `{{ concat list list | include "preserve-type" }}`, `x{{ 1 | include "preserve-type" }}`,
		`{{ tuple (list 1 "{{ 2 }}") true | include "set-only-if" }}`, `{{ tuple 1 false | include "set-only-if" }}`, `{{ .Values.nothing | include "set-if-defined" }}`,
		`{"encapsulated-result":[1]}`, `{{ "{\"encapsulated-result\": oops" }}`, "skip-as-set-only-if-result-was-false",
		`{{ $_ := set .Values.ntp "enabled" true }}changed`, `{{ $_ := mergeOverwrite .Values.proxies (dict "no_proxy" "x") }}merged`,
		fmt.Sprintf(`{{ tuple . %q | include "unit-enabled" | include "as-bool" }}`, unit), map[string]any{"(raw)": "{{ kept }}"},
	)
}

func (g generator) values() map[string]any {
	units := map[string]any{}
	for i := range 3 {
		name := fmt.Sprint("random-", i)
		depends := map[string]any{}
		for range g.IntN(3) {
			other := pick(g, g.units...)
			depends[other] = fmt.Sprintf(`{{ tuple . %q | include "unit-enabled" }}`, other)
		}
		units[name] = map[string]any{
			"info": map[string]any{"description": name, "internal": true}, "enabled": pick[any](g, true, "{{ not .Values.ntp.enabled }}"),
			"unit_templates": pick(g, []any{}, []any{"base-deps"}, []any{"base-deps", "random"}), "depends_on": depends,
			"helm_repo_url": "https://charts.example.net", "helm_secret_values": map[string]any{"a": g.value(2)},
			"helmrelease_spec": map[string]any{"chart": map[string]any{"spec": map[string]any{"chart": name, "version": "1.0.0"}}, "values": map[string]any{"a": g.value(3)}},
		}
		g.units = append(g.units, name)
	}
	if g.IntN(4) == 0 {
		units[pick(g, g.units...)] = map[string]any{"enabled": g.IntN(2) == 0}
	}
	return map[string]any{
		"units":          units,
		"unit_templates": map[string]any{"random": map[string]any{"helmrelease_spec": map[string]any{"values": map[string]any{"a": g.value(3), "b": g.value(2)}}}},
		"proxies":        map[string]any{"https_proxy": pick(g, "", "http://proxy.example.net:3128")},
		"cluster":        map[string]any{"capi_providers": map[string]any{"bootstrap_provider": pick(g, "cabpk", "cabpr")}, "control_plane_replicas": pick(g, 1.0, 3.0)},
	}
}

func TestParityOnRandomValues(t *testing.T) {
	rounds, err := strconv.Atoi(cmp.Or(os.Getenv("COPPICE_ROUNDS"), "8"))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range parityRevisions {
		t.Run(name, func(t *testing.T) {
			r, rendered := open(t, name), 0
			for seed := range rounds {
				t.Run(strconv.Itoa(seed), func(t *testing.T) {
					g := generator{rand.New(rand.NewPCG(uint64(seed), 0)), codec.SortedKeys(r.catalog.Chart.Defaults["units"].(map[string]any))}
					context := pick(g, []string{"management"}, []string{"management", "bootstrap"})
					req := helm.Request{Name: "sylva-units", Namespace: "sylva-system", Defaults: r.context(t, context...), Values: g.values()}
					if r.compare(t, req, r.helpers, engine.Options{MaxTime: helpers.TimeWithout}) {
						rendered++
					}
				})
			}
			if rendered < rounds/3 {
				t.Errorf("only %d of %d render, which shows little", rendered, rounds)
			}
		})
	}
}
