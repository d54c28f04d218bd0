// Package schema describes the values from the structs that they are decoded
// into, so that the description cannot drift from what is accepted.
package schema

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"coppice.dev/coppice/internal/catalog"
	"coppice.dev/coppice/internal/sylva"
	"coppice.dev/coppice/internal/values"
)

// Schema is the part of JSON Schema that the values need.
type Schema struct {
	Dialect     string `json:"$schema,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	// Type is a list, not an anyOf, so that an editor gives one message for one mistake.
	Type []string `json:"type,omitempty"`
	// Pattern only binds a string, and is how a template is allowed in place of another type.
	Pattern    string             `json:"pattern,omitempty"`
	Properties map[string]*Schema `json:"properties,omitempty"`
	// TemplateKeys allows keys that are templates.
	TemplateKeys map[string]*Schema `json:"patternProperties,omitempty"`
	// Others is false, or the schema of the keys that Properties lacks.
	Others any     `json:"additionalProperties,omitempty"`
	Items  *Schema `json:"items,omitempty"`

	// kind is the type in words, and empty for a key that coppice does not use.
	kind string
}

const template = `\{\{`

// Values returns the schema of a cluster's values.
func Values() *Schema {
	s := of(reflect.TypeFor[struct {
		catalog.Values
		catalog.Deferred
	}](), nil)
	s.Dialect, s.Title = "http://json-schema.org/draft-07/schema#", "coppice values"
	return s
}

func of(t reflect.Type, path values.Path) *Schema {
	scalar := []string{"string", "number", "boolean", "object", "null"}
	switch t {
	case reflect.TypeFor[*values.Node]():
		return &Schema{kind: "any"}
	case reflect.TypeFor[values.Text]():
		return text(scalar, "text, may be secret")
	case reflect.TypeFor[metav1.Duration]():
		return &Schema{Type: []string{"string", "null"}, kind: "duration"}
	case reflect.TypeFor[intstr.IntOrString]():
		return &Schema{Type: []string{"integer", "string", "null"}, kind: "number or percentage"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return of(t.Elem(), path)
	case reflect.String:
		return text(scalar, "text")
	case reflect.Bool:
		return &Schema{Type: []string{"boolean", "string", "null"}, Pattern: template + `|^(?:true|false|[Yy]es|[Nn]o|[Oo]n|[Oo]ff|)$`, kind: "boolean"}
	case reflect.Slice:
		items := of(t.Elem(), path.Index(0))
		return &Schema{Type: []string{"array", "string", "null"}, Pattern: template, Items: items, kind: "list"}
	case reflect.Map:
		return &Schema{Type: []string{"object", "string", "null"}, Pattern: template, Others: of(t.Elem(), path.Child("*")), kind: "map"}
	case reflect.Struct:
		return structure(t, path)
	default:
		return &Schema{Type: []string{"integer", "string", "null"}, Pattern: template + `|^-?[0-9]+$`, kind: "number"}
	}
}

// text allows any scalar, since it is read as it was written, and the map that marks text as no template.
func text(types []string, kind string) *Schema {
	return &Schema{Type: types, Properties: map[string]*Schema{"(raw)": {}}, Others: false, kind: kind}
}

func structure(t reflect.Type, path values.Path) *Schema {
	s := &Schema{
		Type: []string{"object", "string", "null"}, Pattern: template, kind: "map",
		Properties: map[string]*Schema{}, TemplateKeys: map[string]*Schema{template: {}}, Others: false,
	}
	for _, key := range sylva.Keys(path...) {
		s.Properties[key] = &Schema{Description: "Sylva has this key, and coppice does not use it."}
	}
	for key, field := range values.Fields(t) {
		s.Properties[key] = of(field.Type, path.Child(key))
		s.Properties[key].Description = field.Tag.Get("doc")
	}
	return s
}

// Reference returns a Markdown table of every key. A group of keys that
// recurs is listed where it first occurs.
func (s *Schema) Reference() string {
	var out strings.Builder
	out.WriteString("| Key | Type | Meaning |\n|---|---|---|\n")
	s.rows(&out, "", map[string]string{})
	return out.String()
}

func (s *Schema) rows(out *strings.Builder, prefix string, listed map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		child, path := s.Properties[key], prefix+key
		if child.kind == "" {
			continue
		}
		inner, below := child.contents(path)
		meaning, shape := child.Description, inner.shape()
		first, repeated := listed[shape]
		if repeated && shape != "" {
			meaning = strings.TrimSpace(fmt.Sprintf("%s Its keys are those of `%s`.", meaning, first))
		}
		fmt.Fprintf(out, "| `%s` | %s | %s |\n", path, child.kind, strings.NewReplacer("|", `\|`, "<", `\<`).Replace(meaning))
		if !repeated {
			listed[shape] = below
			inner.rows(out, below+".", listed)
		}
	}
}

// contents looks through lists and maps of any keys, to what they hold.
func (s *Schema) contents(path string) (*Schema, string) {
	if s.Items != nil {
		return s.Items.contents(path + "[]")
	}
	if others, ok := s.Others.(*Schema); ok {
		return others.contents(path + ".*")
	}
	return s, path
}

// shape identifies the keys that coppice uses in a map.
func (s *Schema) shape() string {
	var keys []string
	for key, child := range s.Properties {
		if child.kind != "" {
			keys = append(keys, key+" "+child.kind+" "+child.Description)
		}
	}
	slices.Sort(keys)
	return strings.Join(keys, "\n")
}
