package valueschema

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xeipuuv/gojsonschema"

	"coppice.dev/coppice/internal/helm/codec"
)

type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) value(depth int) any {
	switch kind := g.IntN(4); {
	case kind == 0 && depth > 0:
		return []any{g.value(depth - 1), g.value(depth - 1)}[:g.IntN(3)]
	case kind == 1 && depth > 0:
		return map[string]any{pick(g, "a", "b"): g.value(depth - 1), pick(g, "b", "cd"): g.value(depth - 1)}
	}
	return pick[any](g, nil, true, 1.0, int64(2), 2.5, "", "a", "é1", "192.0.2.1", "not a host")
}

func (g generator) schema(depth int) any {
	if depth == 0 {
		return pick[any](g, true, false, map[string]any{"type": pick(g, "string", "integer", "number", "object", "null")})
	}
	inner := func() any { return g.schema(depth - 1) }
	keywords := map[string]func() any{
		"type": func() any {
			return pick[any](g, "object", "array", []any{"string", "null"}, []any{"integer", "boolean"})
		},
		"$ref": func() any { return "#/$defs/small" }, "not": inner, "if": inner, "then": inner, "else": inner,
		"contains": inner, "propertyNames": inner, "additionalProperties": inner, "additionalItems": inner,
		"items":        func() any { return pick(g, inner(), any([]any{inner()})) },
		"dependencies": func() any { return map[string]any{"a": pick(g, inner(), any([]any{"cd"}))} },
		"required":     func() any { return []any{"a"} }, "uniqueItems": func() any { return true },
		"const": func() any { return g.value(1) }, "enum": func() any { return []any{2.0, "a", nil} },
		"pattern": func() any { return "^.1" }, "format": func() any { return pick(g, "ipv4", "hostname", "uri", "mac") },
		// Helm 3 has never heard of this one.
		"dependentRequired": func() any { return map[string]any{"a": []any{"z"}} },
	}
	for _, name := range []string{"anyOf", "oneOf", "allOf"} {
		keywords[name] = func() any { return []any{inner(), inner()} }
	}
	for _, name := range []string{"properties", "patternProperties"} {
		keywords[name] = func() any { return map[string]any{pick(g, "a", "c"): inner()} }
	}
	for _, name := range []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"} {
		keywords[name] = func() any { return pick(g, 1.0, 2.0) }
	}
	names, schema := slices.Sorted(maps.Keys(keywords)), map[string]any{}
	for range 4 {
		name := pick(g, names...)
		schema[name] = keywords[name]()
	}
	return schema
}

func TestItAcceptsWhatHelm3Accepts(t *testing.T) {
	g, verdicts := generator{rand.New(rand.NewPCG(3, 4))}, map[bool]int{}
	for range 1500 {
		text := codec.ToJSON(map[string]any{"$defs": map[string]any{"small": map[string]any{"maxLength": 1}}, "properties": map[string]any{"v": g.schema(3)}})
		helms, err := gojsonschema.NewSchema(gojsonschema.NewStringLoader(text))
		if err != nil {
			continue
		}
		ours, _ := Parse([]byte(text))
		for range 10 {
			values := map[string]any{"v": g.value(2)}
			want, _ := helms.Validate(gojsonschema.NewStringLoader(codec.ToJSON(values)))
			if found, err := ours.Check(values); err != nil || (len(found) == 0) != want.Valid() {
				t.Fatalf("%s on %s: %v, %v, and Helm says %v", text, codec.ToJSON(values), found, err, want.Errors())
			}
			verdicts[want.Valid()]++
		}
	}
	if min(verdicts[true], verdicts[false]) < 2000 {
		t.Errorf("too few of each verdict: %v", verdicts)
	}
}

func TestOneMistakeIsOneViolation(t *testing.T) {
	schema, _ := Parse([]byte(`{"$defs": {"template": {"type": "string", "pattern": "{{.*}}"}},
	  "additionalProperties": {"anyOf": [{"$ref": "#/$defs/template"}, {"type": "null"}, {"type": "object", "additionalProperties": false, "properties": {
	    "card": {"anyOf": [{"$ref": "#/$defs/template"}, {"type": "string", "pattern": "^eth"}]},
	    "count": {"anyOf": [{"$ref": "#/$defs/template"}, {"type": "integer"}, {"type": "null"}]}}}]}}`))
	for values, want := range map[string]string{
		"a: {card: wlan0}": `[a card] must match "^eth" []`,
		"a: {count: many}": "[a count] has the type string, and must have integer or null []",
		"a: {cadr: eth0}":  "[a cadr] is an unknown key [card count]",
		"a: [1]":           "[a] has the type array, and must have null or object or string []",
	} {
		found, err := schema.Check(codec.FromYAML(values))
		if err != nil || len(found) != 1 || fmt.Sprint(found[0].Path, " ", found[0].Rule, " ", found[0].Known) != want {
			t.Errorf("%s: %+v, %v, want %s", values, found, err, want)
		}
	}
}

func TestAFaultySchemaIsAnError(t *testing.T) {
	for _, text := range []string{`{"$ref": "#"}`, `{"$ref": "https://example.net/schema.json"}`, `{"$ref": "#/none"}`, `{"propertyNames": {"pattern": "("}}`} {
		schema, _ := Parse([]byte(text))
		if _, err := schema.Check(map[string]any{"a": 1}); err == nil {
			t.Errorf("%s is taken for sound", text)
		}
	}
}
