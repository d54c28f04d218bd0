package engine

import (
	"cmp"
	"reflect"
)

func comparisons() map[string]quick {
	ordered := func(holds func(order int) bool) quick {
		return func(_ *Run, args []any) (any, bool) {
			order, ok := compare(args)
			return holds(order), ok
		}
	}
	return map[string]quick{
		"not":   one(func(_ *Run, v any) any { return !Truth(v) }),
		"empty": one(func(_ *Run, v any) any { return !Truth(v) }),
		"default": two(func(_ *Run, fallback, v any) any {
			if Truth(v) {
				return v
			}
			return fallback
		}),
		"eq": func(_ *Run, args []any) (any, bool) { return equal(args) },
		"ne": func(_ *Run, args []any) (any, bool) {
			result, ok := equal(args)
			return !result, ok && len(args) == 2
		},
		"lt": ordered(func(order int) bool { return order < 0 }),
		"le": ordered(func(order int) bool { return order <= 0 }),
		"gt": ordered(func(order int) bool { return order > 0 }),
		"ge": ordered(func(order int) bool { return order >= 0 }),
	}
}

// equal reports whether the first argument equals any other.
func equal(args []any) (result, ok bool) {
	if len(args) < 2 {
		return false, false
	}
	for _, other := range args[1:] {
		switch a := args[0]; {
		case a == nil || other == nil:
			result = a == nil && other == nil
			// Whether nil equals a nil map or list is for text/template to say.
			if isNilInside(a) || isNilInside(other) {
				return false, false
			}
		case isScalar(a) && reflect.TypeOf(a) == reflect.TypeOf(other):
			result = a == other
		default:
			order, ok := compare([]any{a, other})
			if result = order == 0; !ok {
				return false, false
			}
		}
		if result {
			break
		}
	}
	return result, true
}

func isScalar(v any) bool {
	switch v.(type) {
	case string, bool, int, int64, float64:
		return true
	}
	return false
}

func isNilInside(v any) bool {
	value := reflect.ValueOf(v)
	kind := value.Kind()
	return (kind == reflect.Map || kind == reflect.Slice || kind == reflect.Pointer) && value.IsNil()
}

// compare orders two whole numbers or two strings.
func compare(args []any) (order int, ok bool) {
	if len(args) != 2 {
		return 0, false
	}
	switch a, b := reflect.ValueOf(args[0]), reflect.ValueOf(args[1]); {
	case a.CanInt() && b.CanInt():
		return cmp.Compare(a.Int(), b.Int()), true
	case a.Kind() == reflect.String && b.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String()), true
	}
	return 0, false
}
