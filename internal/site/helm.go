package site

import (
	"bytes"
	"encoding/json"

	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/values"
)

// asHelmReads returns a layer as Helm reads its text. The two differ in corners: for Helm, a merge key overrides the keys above it, and the key on is true.
func asHelmReads(layer *values.Node, content []byte, secret bool, problems *values.Problems) *values.Node {
	var helms map[string]any
	if layer == nil || yaml.Unmarshal(content, &helms) != nil || helms == nil && len(layer.Fields) == 0 {
		return layer
	}
	if helms == nil {
		problems.Warnf(layer.Pos, "Remove the --- above them. That changes the cluster's values, so plan it first.", "Helm ignores these values, since they follow an empty YAML document")
		return &values.Node{Kind: values.Map, Pos: layer.Pos}
	}
	return corrected(layer, helms, layer.Pos, secret)
}

// corrected returns a node with another value. What agrees keeps its line and its text.
func corrected(n *values.Node, want any, pos values.Position, secret bool) *values.Node {
	if n == nil {
		return values.From(want, pos, secret)
	}
	own, _ := json.Marshal(n.Plain()) // both are from YAML, and a failure only makes them differ
	if other, _ := json.Marshal(want); bytes.Equal(own, other) {
		return n
	}
	fields, isMap := want.(map[string]any)
	if !isMap || n.Kind != values.Map {
		return values.From(want, n.Pos, secret || n.HasSecret())
	}
	result := values.From(fields, n.Pos, secret)
	for key, field := range fields {
		if n.Fields[key] != nil {
			result.Fields[key] = corrected(n.Fields[key], field, n.Pos, secret || result.Fields[key].Secret)
		}
	}
	return result
}
