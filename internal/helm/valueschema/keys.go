package valueschema

import (
	"slices"

	"coppice.dev/coppice/internal/helm/codec"
)

// Keys returns the keys that the schema names below a path, in any of its alternatives.
func (s *Schema) Keys(path ...string) (keys []string) {
	c := &checker{schema: s}
	var walk func(schema any, path []string, depth int)
	walk = func(schema any, path []string, depth int) {
		keywords, _ := schema.(map[string]any)
		if keywords == nil || depth > 50 {
			return
		}
		named, _ := keywords["properties"].(map[string]any)
		if len(path) == 0 {
			keys = append(keys, codec.SortedKeys(named)...)
		} else {
			walk(named[path[0]], path[1:], depth+1)
		}
		inner := []any{keywords["then"], keywords["else"]}
		if reference, ok := keywords["$ref"].(string); ok {
			inner = append(inner, c.resolve(reference))
		}
		for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
			list, _ := keywords[keyword].([]any)
			inner = append(inner, list...)
		}
		for _, schema := range inner {
			walk(schema, path, depth+1)
		}
	}
	walk(s.root, path, 0)
	slices.Sort(keys)
	return slices.Compact(keys)
}
