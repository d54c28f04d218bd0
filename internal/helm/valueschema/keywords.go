package valueschema

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/xeipuuv/gojsonschema"

	"coppice.dev/coppice/internal/helm/codec"
)

func asNumber(v any) (float64, bool) {
	switch value := reflect.ValueOf(v); {
	case value.CanInt():
		return float64(value.Int()), true
	case value.CanFloat():
		return value.Float(), true
	}
	return 0, false
}

func typeOf(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case string:
		return "string"
	case bool:
		return "boolean"
	case map[string]any:
		return "object"
	case []any:
		return "array"
	}
	if n, _ := asNumber(v); n == math.Trunc(n) {
		return "integer"
	}
	return "number"
}

func (c *checker) hasType(allowed, v any) bool {
	given := typeOf(v)
	fits := func(name any) bool { return name == given || name == "number" && given == "integer" }
	names, isList := allowed.([]any)
	if allowed == nil || !isList && fits(allowed) || slices.ContainsFunc(names, fits) {
		return true
	}
	if c.found != nil {
		c.wrongType(strings.Fields(strings.Trim(fmt.Sprint(allowed), "[]")), v)
	}
	return false
}

func (c *checker) wrongType(types []string, v any) {
	slices.Sort(types)
	types = slices.Compact(types)
	c.report(Violation{Rule: fmt.Sprintf("has the type %s, and must have %s", typeOf(v), strings.Join(types, " or ")), types: types})
}

func same(a, b any) bool {
	a, _ = codec.ThroughJSON(a)
	b, _ = codec.ThroughJSON(b)
	return codec.Equal(a, b)
}

// every reports whether all items pass. It goes on past a failure if violations are gathered.
func every[T any](c *checker, items []T, passes func(int, T) bool) bool {
	ok := true
	for i, item := range items {
		if ok = passes(i, item) && ok; !ok && c.found == nil {
			break
		}
	}
	return ok
}

func (c *checker) keyword(schema map[string]any, keyword string, arg, v any) bool {
	list, _ := arg.([]any)
	switch keyword {
	case "type":
		return true
	case "anyOf", "oneOf":
		return len(list) == 0 || c.alternatives(list, v, keyword == "oneOf")
	case "allOf":
		return every(c, list, func(_ int, inner any) bool { return c.check(inner, v) })
	case "not":
		return !c.valid(arg, v) || c.holds(false, "must not fit %s", codec.ToJSON(arg))
	case "if":
		if c.valid(arg, v) {
			return c.check(schema["then"], v)
		}
		return c.check(schema["else"], v)
	case "const":
		return same(arg, v) || c.holds(false, "must be %s", codec.ToJSON(arg))
	case "enum":
		return len(list) == 0 || slices.ContainsFunc(list, func(option any) bool { return same(option, v) }) || c.holds(false, "must be one of %s", codec.ToJSON(arg))
	}
	switch v := v.(type) {
	case map[string]any:
		return c.object(schema, keyword, arg, v)
	case []any:
		return c.array(schema, keyword, arg, v)
	case string:
		return c.text(keyword, arg, v)
	}
	n, isNumber := asNumber(v)
	return !isNumber || c.number(schema, keyword, arg, n)
}

// size checks minLength, maxItems and their like.
func (c *checker) size(keyword string, arg any, size int, of string) bool {
	limit, _ := arg.(float64)
	if strings.HasPrefix(keyword, "min") {
		return c.holds(float64(size) >= limit, "must have at least %v %s", limit, of)
	}
	return c.holds(float64(size) <= limit, "must have at most %v %s", limit, of)
}

func (c *checker) text(keyword string, arg any, v string) bool {
	switch text, _ := arg.(string); keyword {
	case "minLength", "maxLength":
		return c.size(keyword, arg, utf8.RuneCountInString(v), "characters")
	case "format":
		return c.holds(gojsonschema.FormatCheckers.IsFormat(text, v), "must have the format %s", text)
	case "pattern":
		if !c.matches(text, v) {
			c.report(Violation{Rule: "must match " + strconv.Quote(text), template: strings.Contains(strings.ReplaceAll(text, `\`, ""), "{{")})
			return false
		}
	}
	return true
}

func (c *checker) number(schema map[string]any, keyword string, arg any, v float64) bool {
	limit, isNumber := arg.(float64)
	switch {
	case keyword == "format":
		return c.holds(gojsonschema.FormatCheckers.IsFormat(fmt.Sprint(arg), new(big.Rat).SetFloat64(v)), "must have the format %s", arg)
	case !isNumber:
	case keyword == "exclusiveMinimum" || keyword == "minimum" && schema["exclusiveMinimum"] == true:
		return c.holds(v > limit, "must be more than %v", limit)
	case keyword == "exclusiveMaximum" || keyword == "maximum" && schema["exclusiveMaximum"] == true:
		return c.holds(v < limit, "must be less than %v", limit)
	case keyword == "minimum":
		return c.holds(v >= limit, "must be at least %v", limit)
	case keyword == "maximum":
		return c.holds(v <= limit, "must be at most %v", limit)
	case keyword == "multipleOf" && limit > 0:
		dividend, ok := new(big.Rat).SetString(fmt.Sprint(v))
		divisor, _ := new(big.Rat).SetString(fmt.Sprint(limit))
		return c.holds(ok && dividend.Quo(dividend, divisor).IsInt(), "must be a multiple of %v", limit)
	}
	return true
}

func (c *checker) array(schema map[string]any, keyword string, arg any, v []any) bool {
	switch keyword {
	case "minItems", "maxItems":
		return c.size(keyword, arg, len(v), "items")
	case "contains":
		return slices.ContainsFunc(v, func(item any) bool { return c.valid(arg, item) }) || c.holds(false, "must have an item that fits %s", codec.ToJSON(arg))
	case "uniqueItems":
		return arg != true || every(c, v, func(i int, item any) bool {
			return c.holds(!slices.ContainsFunc(v[:i], func(other any) bool { return same(item, other) }), "must not have an item twice")
		})
	case "items":
		positions, byPosition := arg.([]any)
		return every(c, v, func(i int, item any) bool {
			inner := arg
			if byPosition && i < len(positions) {
				inner = positions[i]
			} else if byPosition {
				inner = schema["additionalItems"]
			}
			return c.below("["+strconv.Itoa(i)+"]", inner, item)
		})
	}
	return true
}

func (c *checker) object(schema map[string]any, keyword string, arg any, v map[string]any) bool {
	fields, _ := arg.(map[string]any)
	switch keyword {
	case "minProperties", "maxProperties":
		return c.size(keyword, arg, len(v), "keys")
	case "required":
		return c.required(arg, v)
	case "properties", "patternProperties", "additionalProperties", "propertyNames", "dependencies":
		ok := true
		for key := range v {
			if ok = c.property(schema, keyword, fields, v, key) && ok; !ok && c.found == nil {
				break
			}
		}
		return ok
	}
	return true
}

func (c *checker) required(arg any, v map[string]any) bool {
	keys, _ := arg.([]any)
	return every(c, keys, func(_ int, key any) bool {
		name, _ := key.(string)
		_, has := v[name]
		if !has && c.found != nil {
			c.report(Violation{Rule: "lacks the key " + name, Missing: name})
		}
		return has
	})
}

// property checks one key of an object. arg is the keyword's, if that is a map.
func (c *checker) property(schema map[string]any, keyword string, arg, object map[string]any, key string) bool {
	switch keyword {
	case "properties":
		return c.below(key, arg[key], object[key])
	case "propertyNames":
		return c.below(key, schema[keyword], key)
	case "dependencies":
		return c.required(arg[key], object) && c.check(arg[key], object)
	case "patternProperties":
		ok := true
		for pattern, inner := range arg {
			ok = (!c.matches(pattern, key) || c.below(key, inner, object[key])) && ok
		}
		return ok
	}
	named, _ := schema["properties"].(map[string]any)
	if _, has := named[key]; has {
		return true
	}
	patterns, _ := schema["patternProperties"].(map[string]any)
	for pattern := range patterns {
		if c.matches(pattern, key) {
			return true
		}
	}
	if schema[keyword] != false {
		return c.below(key, schema[keyword], object[key])
	}
	if c.found != nil {
		*c.found = append(*c.found, Violation{Path: append(slices.Clone(c.path), key), Rule: "is an unknown key", Known: codec.SortedKeys(named)})
	}
	return false
}
