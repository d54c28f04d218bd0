// Package explain says what a value is, and which layers made it so.
package explain

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"coppice.dev/coppice/internal/values"
	"coppice.dev/coppice/internal/yamltext"
)

// Explanation is a value and its history. Secrets in it are hidden.
type Explanation struct {
	Format int    `json:"format"`
	Key    string `json:"key"`
	// Value has its templates evaluated.
	Value any `json:"value"`
	// Layers are those that set it, lowest first.
	Layers []Setting `json:"layers"`
}

// Setting is what one layer says of a value.
type Setting struct {
	Source string `json:"source"`
	// Key is set when the layer sets or removes a map around the value, as a whole.
	Key string `json:"key,omitempty"`
	// Value is as written, and null where the layer removes it.
	Value any `json:"value"`
}

// Value explains a key, written as for --set. resolve evaluates a path.
func Value(key string, layers []*values.Node, resolve func(path ...string) *values.Node) (*Explanation, error) {
	path := values.ParsePath(key)
	if len(path) == 0 {
		return nil, fmt.Errorf("%q is no key: write one such as cluster.k8s_version", key)
	}
	resolved := resolve(path...)
	e := &Explanation{Format: 1, Key: path.String(), Value: resolved.Masked(), Layers: []Setting{}}
	var sources []*values.Source
	for _, layer := range layers {
		for depth := 1; depth <= len(path); depth++ {
			n := layer.At(path[:depth]...)
			if n != nil && (depth == len(path) || n.Kind == values.Null || n.Kind == values.Scalar) {
				s := Setting{Source: n.Pos.String(), Value: n.Masked()}
				if depth < len(path) {
					s.Key = path[:depth].String()
				}
				e.Layers, sources = append(e.Layers, s), append(sources, n.Pos.Source)
				break
			}
		}
	}
	// A template that copies a value keeps that value's line, as does a templated key.
	if resolved != nil && !resolved.Pos.BuiltIn() && !slices.Contains(sources, resolved.Pos.Source) || resolved != nil && len(sources) == 0 {
		e.Layers = append(e.Layers, Setting{Source: resolved.Pos.String(), Value: e.Value})
	}
	if resolved == nil && !slices.ContainsFunc(e.Layers, func(s Setting) bool { return s.Value == nil }) {
		depth := len(path) - 1
		for depth > 0 && resolve(path[:depth]...) == nil {
			depth--
		}
		known := values.Merge(layers...)
		if depth > 0 {
			known = resolve(path[:depth]...)
		}
		if len(known.Keys()) == 0 {
			return nil, fmt.Errorf("no layer sets %s", path)
		}
		return nil, fmt.Errorf("no layer sets %s. %s", path, values.Suggest(path[depth], known.Keys()))
	}
	return e, nil
}

// Text returns the explanation for a terminal.
func (e *Explanation) Text() string {
	var out strings.Builder
	switch v := e.Value.(type) {
	case nil:
		fmt.Fprintf(&out, "%s is not set\n", e.Key)
	case map[string]any, []any:
		text, _ := yamltext.Marshal(v) // maps, lists and scalars always marshal
		out.WriteString(e.Key + ":\n")
		for line := range strings.Lines(string(text)) {
			out.WriteString("  " + line)
		}
	default:
		fmt.Fprintf(&out, "%s: %s\n", e.Key, inline(v))
	}
	out.WriteString("\nSet by, lowest layer first:\n")
	width := 0
	for _, s := range e.Layers {
		width = max(width, len(s.Source))
	}
	for _, s := range e.Layers {
		what := inline(s.Value)
		if s.Value == nil {
			what = "removed"
		}
		if s.Key != "" {
			what = s.Key + ": " + what
		}
		fmt.Fprintf(&out, "  %-*s  %s\n", width, s.Source, what)
	}
	return out.String()
}

func inline(v any) string {
	if text, ok := v.(string); ok && text != "" && strconv.CanBackquote(text) {
		return text
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // maps, lists and scalars always marshal
	return strings.TrimSpace(out.String())
}
