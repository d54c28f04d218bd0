package engine

import (
	"slices"
	"strings"
	"text/template/parse"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/limit"
)

// toJSON is the function toJson. It encodes each top-level value once, for as long as none changes.
func (r *Run) toJSON(v any) string {
	parts := r.jsonParts(nil, v)
	if slices.Contains(parts, "") {
		return ""
	}
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > maxSize {
		r.within(limit.TooLarge(maxSize))
	}
	return strings.Join(parts, "")
}

func (r *Run) jsonParts(parts []string, v any) []string {
	isValues := func(v any) bool { return same(v, r.values) && len(r.values) > 0 }
	if items, _ := v.([]any); slices.ContainsFunc(items, isValues) {
		for i, item := range items {
			parts = r.jsonParts(append(parts, []string{"[", ","}[min(i, 1)]), item)
		}
		return append(parts, "]")
	} else if !isValues(v) {
		return append(parts, r.json(v))
	}
	r.follow()
	for i, key := range codec.SortedKeys(r.values) {
		if r.encoded[key] == "" || slices.Contains(r.opts.Scratch, key) {
			r.encoded[key] = r.json(r.values[key])
		}
		parts = append(parts, []string{"{", ","}[min(i, 1)], codec.ToJSON(key), ":", r.encoded[key])
	}
	return append(parts, "}")
}

// reloadsValues reports whether a call of set is `set . "Values" (include "NAME" . | fromJson)`, before any variable could hold the old ones.
func (c *compiler) reloadsValues(args []parse.Node) bool {
	if len(args) != 3 || c.slots != 1 || args[0].Type() != parse.NodeDot || args[1].String() != `"Values"` {
		return false
	}
	pipe, ok := args[2].(*parse.PipeNode)
	if !ok || len(pipe.Decl) > 0 || len(pipe.Cmds) != 2 || !isCallOf(pipe.Cmds[0], "include") || !isBare(pipe.Cmds[1], "fromJson") {
		return false
	}
	include := pipe.Cmds[0].Args
	return len(include) == 3 && include[1].Type() == parse.NodeString && include[2].Type() == parse.NodeDot
}

// reloading evaluates the last argument of such a call. If that only copies .Values through JSON, and
// nothing has touched them since the last time, the copy cannot be told from them and is not made.
func reloading(value expression) expression {
	return func(r *Run, dot any) any {
		if len(r.callers) != 1 || !r.IsTop(dot) {
			return value(r, dot)
		}
		r.reloading = true
		v := value(r, dot)
		if r.reloading = false; !same(v, r.values) {
			r.Set(r.top, "Values", v)
			r.follow()
			r.untouched = true
		}
		return v
	}
}
