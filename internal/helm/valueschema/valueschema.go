// Package valueschema checks values against a chart's JSON Schema. It accepts
// what Helm 3 accepts, which knows the keywords up to draft 7. Where no
// alternative fits, it reports the one that came nearest, and not all of them.
package valueschema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Schema is a values.schema.json.
type Schema struct {
	root any
	// patterns and references hold what was compiled and resolved.
	patterns, references sync.Map
}

// Violation is one mistake in the values.
type Violation struct {
	// Path is the keys that lead to the value. A list's index is in square brackets.
	Path []string
	// Rule says what is wrong, and never quotes the value.
	Rule string
	// Known is set for an unknown key, to those that would be allowed.
	Known []string
	// Missing is set for a map that lacks a key, to that key.
	Missing string
	// types is set for a value of the wrong type, to those that would do.
	types []string
	// template is set if the rule only asks for a Go template.
	template bool
}

// Parse reads a schema.
func Parse(text []byte) (*Schema, error) {
	s := &Schema{}
	if err := json.Unmarshal(text, &s.root); err != nil {
		return nil, err
	}
	return s, nil
}

// Check returns the mistakes in some values, in the order of their paths. The error is for a fault in the schema.
func (s *Schema) Check(values map[string]any) ([]Violation, error) {
	c := &checker{schema: s}
	if c.valid(s.root, values) || c.err != nil {
		return nil, c.err
	}
	found := c.explain(s.root, values)
	slices.SortFunc(found, func(a, b Violation) int { return cmp.Or(slices.Compare(a.Path, b.Path), cmp.Compare(a.Rule, b.Rule)) })
	return slices.CompactFunc(found, func(a, b Violation) bool { return slices.Equal(a.Path, b.Path) && a.Rule == b.Rule }), c.err
}

const maxDepth = 1000

type checker struct {
	schema *Schema
	path   []string
	depth  int
	// found gathers the violations. While it is nil, the first one ends a check.
	found *[]Violation
	err   error
}

func (c *checker) valid(schema, v any) bool {
	found := c.found
	c.found = nil
	ok := c.check(schema, v)
	c.found = found
	return ok
}

func (c *checker) explain(schema, v any) (found []Violation) {
	outer := c.found
	c.found = &found
	c.check(schema, v)
	c.found = outer
	return found
}

// holds records a violation unless ok, and returns ok.
func (c *checker) holds(ok bool, format string, args ...any) bool {
	if !ok && c.found != nil {
		c.report(Violation{Rule: fmt.Sprintf(format, args...)})
	}
	return ok
}

func (c *checker) report(v Violation) {
	if c.found != nil {
		v.Path = slices.Clone(c.path)
		*c.found = append(*c.found, v)
	}
}

func (c *checker) below(key string, schema, v any) bool {
	c.path = append(c.path, key)
	ok := c.check(schema, v)
	c.path = c.path[:len(c.path)-1]
	return ok
}

func (c *checker) check(schema, v any) bool {
	keywords, isMap := schema.(map[string]any)
	if !isMap {
		return c.holds(schema != false, "is not allowed")
	}
	if c.depth++; c.depth > maxDepth {
		c.err = fmt.Errorf("its references are circular, or the values nest deeper than %d", maxDepth)
	}
	defer func() { c.depth-- }()
	if c.err != nil {
		return false
	} else if reference, ok := keywords["$ref"].(string); ok {
		return c.check(c.resolve(reference), v)
	} else if !c.hasType(keywords["type"], v) {
		return false
	}
	ok := true
	for keyword, arg := range keywords {
		if ok = c.keyword(keywords, keyword, arg, v) && ok; !ok && c.found == nil {
			break
		}
	}
	return ok
}

func (c *checker) resolve(reference string) any {
	if known, ok := c.schema.references.Load(reference); ok {
		return known
	}
	pointer, local := strings.CutPrefix(reference, "#")
	pointer, _ = url.PathUnescape(pointer)
	target := c.schema.root
	for _, key := range strings.Split(pointer, "/")[1:] {
		fields, _ := target.(map[string]any)
		items, _ := target.([]any)
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(items) {
			target = items[i]
		} else {
			target = fields[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)]
		}
	}
	if !local || target == nil {
		c.err = fmt.Errorf("it refers to %s, which is not inside it", reference)
		return nil
	}
	c.schema.references.Store(reference, target)
	return target
}

func (c *checker) matches(pattern, text string) bool {
	known, ok := c.schema.patterns.Load(pattern)
	if !ok {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			c.err = err
			return false
		}
		known, _ = c.schema.patterns.LoadOrStore(pattern, compiled)
	}
	return known.(*regexp.Regexp).MatchString(text)
}

// alternatives checks anyOf or oneOf.
func (c *checker) alternatives(schemas []any, v any, exactlyOne bool) bool {
	fitting := 0
	for _, schema := range schemas {
		if c.valid(schema, v) {
			if fitting++; !exactlyOne {
				return true
			}
		}
	}
	if fitting > 0 || c.found == nil {
		return c.holds(fitting == 1, "fits several forms that exclude each other")
	}
	var nearest []Violation
	var types []string
	for _, schema := range schemas {
		found := c.explain(schema, v)
		if len(found) == 1 && found[0].types != nil && len(found[0].Path) == len(c.path) {
			types = append(types, found[0].types...)
		} else if len(found) > 0 && (nearest == nil || nearer(found, nearest)) {
			nearest = found
		}
	}
	// A string that is no template was meant to be one of the other types.
	if types != nil && (nearest == nil || nearest[0].template) {
		c.wrongType(types, v)
	} else {
		*c.found = append(*c.found, nearest...)
	}
	return false
}

// nearer reports whether one alternative failed later than another, or in fewer ways.
func nearer(a, b []Violation) bool {
	depth := func(found []Violation) (least int) {
		for i, v := range found {
			if i == 0 || len(v.Path) < least {
				least = len(v.Path)
			}
		}
		return least
	}
	if a[0].template != b[0].template {
		return b[0].template
	}
	return cmp.Or(cmp.Compare(depth(a), depth(b)), cmp.Compare(len(b), len(a))) > 0
}
