package engine

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"coppice.dev/coppice/internal/helm/codec"
)

// quick is a function's form for its usual arguments. It declines all others.
type quick = func(r *Run, args []any) (result any, ok bool)

// as is a type assertion that takes nil for an `any`.
func as[T any](v any) (T, bool) {
	t, ok := v.(T)
	return t, ok || v == nil && any(t) == nil
}

func one[A any](f func(*Run, A) any) quick {
	return func(r *Run, args []any) (any, bool) {
		if len(args) == 1 {
			if a, ok := as[A](args[0]); ok {
				return f(r, a), true
			}
		}
		return nil, false
	}
}

func two[A, B any](f func(*Run, A, B) any) quick {
	return func(r *Run, args []any) (any, bool) {
		if len(args) == 2 {
			a, okA := as[A](args[0])
			if b, okB := as[B](args[1]); okA && okB {
				return f(r, a, b), true
			}
		}
		return nil, false
	}
}

func three[A, B, C any](f func(*Run, A, B, C) any) quick {
	return func(r *Run, args []any) (any, bool) {
		if len(args) == 3 {
			a, okA := as[A](args[0])
			b, okB := as[B](args[1])
			if c, okC := as[C](args[2]); okA && okB && okC {
				return f(r, a, b, c), true
			}
		}
		return nil, false
	}
}

func texts(args []any) (words []string, ok bool) {
	words = make([]string, len(args))
	for i, arg := range args {
		if words[i], ok = arg.(string); !ok {
			return nil, false
		}
	}
	return words, true
}

// key reads a key of a map for a template.
func (r *Run) key(m map[string]any, key string) (any, bool) {
	r.reads(m, key)
	v, has := m[key]
	if !has && r.opts.Missed != nil {
		r.opts.Missed(key, m)
	}
	return v, has
}

func mapFunctions() map[string]quick {
	return map[string]quick{
		"set": three(func(r *Run, m map[string]any, key string, v any) any {
			r.holds(v)
			r.Set(m, key, v)
			return m
		}),
		"unset": two(func(r *Run, m map[string]any, key string) any {
			r.unset(m, key)
			return m
		}),
		"hasKey": two(func(r *Run, m map[string]any, key string) any {
			_, has := r.key(m, key)
			return has
		}),
		"get": two(func(r *Run, m map[string]any, key string) any {
			if v, has := r.key(m, key); has {
				return v
			}
			return ""
		}),
		"dict": func(r *Run, args []any) (any, bool) {
			m := make(map[string]any, len(args)/2)
			for pair := range slices.Chunk(args, 2) {
				key, ok := pair[0].(string)
				if !ok || len(pair) < 2 {
					r.printable(pair[0]) // Sprig prints a key that is no text
					return nil, false
				}
				m[key] = pair[1]
			}
			return m, true
		},
		"dig":   dig,
		"index": index,
		"deepCopy": func(_ *Run, args []any) (any, bool) {
			if len(args) != 1 || args[0] == nil || !codec.Plain(args[0]) {
				return nil, false
			}
			return codec.Copy(args[0]), true
		},
	}
}

func dig(r *Run, args []any) (any, bool) {
	if len(args) < 3 {
		return nil, false
	}
	keys, ok := texts(args[:len(args)-2])
	v := args[len(args)-1]
	for _, key := range keys {
		m, isMap := v.(map[string]any)
		if !isMap {
			return nil, false
		}
		var has bool
		if v, has = r.key(m, key); !has {
			return args[len(args)-2], true
		}
	}
	return v, ok
}

func index(r *Run, args []any) (any, bool) {
	if len(args) == 0 || args[0] == nil {
		return nil, false
	}
	v := args[0]
	for _, arg := range args[1:] {
		m, isMap := v.(map[string]any)
		items, _ := v.([]any)
		if key, ok := arg.(string); ok && isMap {
			v, _ = r.key(m, key)
		} else if i, ok := arg.(int); ok && i >= 0 && i < len(items) {
			v = items[i]
		} else {
			return nil, false
		}
	}
	return v, true
}

func listFunctions() map[string]quick {
	list := func(r *Run, args []any) (any, bool) {
		for _, arg := range args {
			r.holds(arg)
		}
		return append(make([]any, 0, len(args)), args...), true
	}
	return map[string]quick{
		"list":   list,
		"tuple":  list,
		"append": two(func(_ *Run, items []any, v any) any { return append(slices.Clip(items), v) }),
		"has":    two(func(_ *Run, v any, items []any) any { return has(items, v) }),
		"uniq": one(func(_ *Run, items []any) any {
			kept, seen := []any{}, map[string]bool{}
			for _, item := range items {
				if text, ok := item.(string); ok && !seen[text] {
					kept, seen[text] = append(kept, item), true
				} else if !ok && !has(kept, item) {
					kept = append(kept, item)
				}
			}
			return kept
		}),
		"len": func(r *Run, args []any) (any, bool) {
			if len(args) == 1 {
				r.holds(args[0])
				if v := reflect.ValueOf(args[0]); v.Kind() == reflect.Slice || v.Kind() == reflect.Map || v.Kind() == reflect.String {
					return v.Len(), true
				}
			}
			return nil, false
		},
	}
}

func has(items []any, v any) bool {
	return slices.ContainsFunc(items, func(item any) bool { return codec.Equal(v, item) })
}

var patterns sync.Map

// pattern returns a regular expression, or nil if it is malformed.
func pattern(text string) *regexp.Regexp {
	if known, ok := patterns.Load(text); ok {
		return known.(*regexp.Regexp)
	}
	compiled, _ := regexp.Compile(text)
	patterns.Store(text, compiled)
	return compiled
}

func textFunctions() map[string]quick {
	kind := func(v any) string { return reflect.ValueOf(v).Kind().String() }
	return map[string]quick{
		"print": func(_ *Run, args []any) (any, bool) { return fmt.Sprint(args...), true },
		"printf": func(_ *Run, args []any) (any, bool) {
			if len(args) > 0 {
				if format, ok := args[0].(string); ok {
					return fmt.Sprintf(format, args[1:]...), true
				}
			}
			return nil, false
		},
		"toJson": one(func(r *Run, v any) any { return r.toJSON(v) }),
		"sha256sum": one(func(_ *Run, text string) any {
			return fmt.Sprintf("%x", sha256.Sum256(unsafe.Slice(unsafe.StringData(text), len(text))))
		}),
		"kindOf":   one(func(_ *Run, v any) any { return kind(v) }),
		"kindIs":   two(func(_ *Run, name string, v any) any { return kind(v) == name }),
		"contains": two(func(_ *Run, part, text string) any { return strings.Contains(text, part) }),
		"regexMatch": two(func(_ *Run, expression, text string) any {
			return pattern(expression) != nil && pattern(expression).MatchString(text)
		}),
		"regexReplaceAll": func(_ *Run, args []any) (any, bool) {
			words, _ := texts(args)
			if len(words) != 3 || pattern(words[0]) == nil {
				return nil, false
			}
			return pattern(words[0]).ReplaceAllString(words[1], words[2]), true
		},
	}
}
