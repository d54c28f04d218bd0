package helpers

import (
	"strings"
	"unicode/utf8"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
)

// The chart's conventions for what a value's template prints.
const (
	interpretTemplate = "interpret-inner-gotpl"
	typedKey          = "encapsulated-result"
	typedPrefix       = `{"` + typedKey + `":`
	omitted           = "skip-as-set-only-if-result-was-false"
	rawKey            = "(raw)"
	rawBraces         = "《"
	maxDepth          = 1000
)

// interpreter evaluates the templates in a tree of values, and those in their
// results. What it returns is as JSON would give it back: every number a float64.
type interpreter struct {
	// raw is set for the versions that know {"(raw)": TEXT}.
	raw   bool
	run   *engine.Run
	top   any
	depth int
}

func (in interpreter) helper(r *engine.Run, data any) (map[string]any, bool) {
	args, _ := data.([]any)
	if len(args) < 2 || !codec.Plain(args[1]) {
		return nil, false
	}
	in.run, in.top = r, args[0]
	r.HashAhead(args[1], in.top)
	return map[string]any{"result": in.value(r.Whole(args[1]))}, true
}

// HasTemplate reports whether the chart takes a string for a template.
func HasTemplate(text string) bool {
	_, rest, _ := strings.Cut(text, "{{")
	return rest != "" && strings.Contains(rest[1:], "}}")
}

func (in *interpreter) value(v any) any {
	switch t := v.(type) {
	case string:
		if HasTemplate(t) {
			return in.template(t)
		}
	case []any:
		items := make([]any, 0, len(t))
		for _, item := range t {
			if item, keep := entry(in.value(item)); keep {
				items = append(items, item)
			}
		}
		return items
	case map[string]any:
		if _, shielded := t[rawKey]; shielded && in.raw {
			return in.shield(t)
		}
		return in.fields(t)
	}
	v, _ = codec.ThroughJSON(v)
	return v
}

func (in *interpreter) template(text string) any {
	if in.depth++; in.depth > maxDepth {
		in.run.Fail("rendering template has a nested reference name: %s: a value refers to itself", interpretTemplate)
	}
	result := in.value(typed(in.run.Tpl(text, in.top)))
	in.depth--
	return result
}

// fields works from the entries that a map had at the start: a template may replace them meanwhile.
func (in *interpreter) fields(m map[string]any) map[string]any {
	keys, result := codec.SortedKeys(m), make(map[string]any, len(m))
	values := make([]any, len(keys))
	for i, key := range keys {
		values[i] = m[key]
	}
	for i, key := range keys {
		in.run.Path = append(in.run.Path, key)
		name, isText := key, true
		if HasTemplate(key) || !utf8.ValidString(key) {
			name, isText = in.value(key).(string)
		}
		if v, keep := entry(in.value(values[i])); keep && isText {
			result[name] = v
		} else if keep {
			in.run.Fail("wrong type for value; expected string: this key's template gives something else")
		}
		in.run.Path = in.run.Path[:len(in.run.Path)-1]
	}
	return result
}

func (in *interpreter) shield(m map[string]any) any {
	text, isText := m[rawKey].(string)
	if len(m) > 1 || !isText {
		// The chart has the words for this mistake.
		in.run.Include(interpretTemplate, []any{in.top, m})
	}
	return in.value(strings.ReplaceAll(text, "{{", rawBraces))
}

// typed returns the value that a template printed with preserve-type, or else the text.
func typed(text string) any {
	rest, ok := strings.CutPrefix(strings.TrimLeft(text, " \n"), typedPrefix)
	switch {
	case !ok:
		return text
	case rest == "true}" || rest == "false}":
		return rest == "true}"
	}
	return codec.FromJSON(text)[typedKey]
}

// entry returns what an interpreted value becomes in a list or a map, if anything.
func entry(v any) (result any, keep bool) {
	if text, ok := v.(string); ok && strings.Contains(text, typedPrefix) {
		return typed(text), true
	}
	return v, v != omitted
}
