package engine

import (
	"slices"
	"strings"

	"coppice.dev/coppice/internal/helm/codec"
)

// toJSON is the function toJson. It encodes each top-level value once, for as long as none changes.
func (r *Run) toJSON(v any) string {
	isValues := func(v any) bool { return same(v, r.values) && len(r.values) > 0 }
	var parts []string
	if items, _ := v.([]any); slices.ContainsFunc(items, isValues) {
		for _, item := range items {
			if parts = append(parts, ",", r.toJSON(item)); parts[len(parts)-1] == "" {
				return ""
			}
		}
		parts[0] = "["
		return strings.Join(append(parts, "]"), "")
	} else if !isValues(v) {
		return codec.ToJSON(v)
	}
	r.follow()
	for _, key := range codec.SortedKeys(r.values) {
		if r.encoded[key] == "" || slices.Contains(r.opts.Scratch, key) {
			r.encoded[key] = codec.ToJSON(r.values[key])
		}
		if parts = append(parts, ",", codec.ToJSON(key), ":", r.encoded[key]); r.encoded[key] == "" {
			return ""
		}
	}
	parts[0] = "{"
	return strings.Join(append(parts, "}"), "")
}
