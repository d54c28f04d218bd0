// Package codec copies, reads and writes the data that Helm's templates work
// on. Each function gives what Helm's libraries give. It has a short way for
// common data, and hands anything else to those libraries.
package codec

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"unicode/utf8"
)

// Copy returns v with new maps and lists. Anything else is shared.
func Copy(v any) any {
	switch v := v.(type) {
	case map[string]any:
		if v == nil {
			return v
		}
		fields := make(map[string]any, len(v))
		for key, f := range v {
			fields[key] = Copy(f)
		}
		return fields
	case []any:
		if v == nil {
			return v
		}
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = Copy(item)
		}
		return items
	}
	return v
}

// Plain reports whether v holds only what YAML and --set give.
func Plain(v any) bool {
	switch v := v.(type) {
	case nil, bool, string, int, int64, float64:
	case map[string]any:
		for _, f := range v {
			if !Plain(f) {
				return false
			}
		}
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !Plain(item) })
	default:
		return false
	}
	return true
}

// ThroughJSON returns what v would be once written as JSON and read again.
func ThroughJSON(v any) (result any, ok bool) {
	switch t := v.(type) {
	case nil, bool:
		return v, true
	case string:
		if utf8.ValidString(t) {
			return v, true
		}
	case float64:
		return v, !math.IsInf(t, 0) && !math.IsNaN(t)
	case int:
		return float64(t), true
	case map[string]any:
		if t == nil {
			return nil, true
		}
		fields := make(map[string]any, len(t))
		for key, f := range t {
			if fields[key], ok = ThroughJSON(f); !ok || !utf8.ValidString(key) {
				return reparse(v)
			}
		}
		return fields, true
	case []any:
		if t == nil {
			return nil, true
		}
		items := make([]any, len(t))
		for i, item := range t {
			if items[i], ok = ThroughJSON(item); !ok {
				return nil, false
			}
		}
		return items, true
	}
	return reparse(v)
}

func reparse(v any) (result any, ok bool) {
	text, err := json.Marshal(v)
	ok = err == nil && json.Unmarshal(text, &result) == nil
	return result, ok
}

// Equal is reflect.DeepEqual.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case nil, bool, string, int, int64, float64:
		return a == b
	case map[string]any:
		b, ok := b.(map[string]any)
		if !ok || len(a) != len(b) || (a == nil) != (b == nil) {
			return false
		}
		for key, f := range a {
			if other, has := b[key]; !has || !Equal(f, other) {
				return false
			}
		}
		return true
	case []any:
		b, ok := b.([]any)
		return ok && (a == nil) == (b == nil) && slices.EqualFunc(a, b, Equal)
	}
	return reflect.DeepEqual(a, b)
}

// SortedKeys returns the keys of a map in the order that a template ranges over them.
func SortedKeys(m map[string]any) []string {
	keys := make([]string, 0, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}
