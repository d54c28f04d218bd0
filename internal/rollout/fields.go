package rollout

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Fields is some of an object's content, by dotted path. A list is one field.
type Fields map[string]any

// Add puts in the leaves of v. An empty map or list counts as absent, as it does for Go's API types.
func (f Fields) Add(path string, v any) Fields {
	switch v := v.(type) {
	case nil:
	case map[string]any:
		for key, child := range v {
			f.Add(path+"."+key, child)
		}
	case []any:
		if len(v) > 0 {
			f[path] = v
		}
	default:
		f[path] = v
	}
	return f
}

// Diff returns the paths at which f and other differ, sorted.
func (f Fields) Diff(other Fields) (differ []string) {
	for path, v := range f {
		if !Equal(v, other[path]) {
			differ = append(differ, path)
		}
	}
	for path := range other {
		if _, both := f[path]; !both {
			differ = append(differ, path)
		}
	}
	slices.Sort(differ)
	return differ
}

// Equal is reflect.DeepEqual for the content of objects, without the cost of reflection.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case nil, string, bool, int64, float64:
		return a == b
	}
	return reflect.DeepEqual(a, b)
}

// Recipe is what a pool makes its machines from. Machines are replaced when it changes.
type Recipe struct {
	// compared is what the controller looks at: of a template, only its name.
	compared Fields
	// content is what the templates hold.
	content Fields
}

// Recipe returns the pool's recipe. A nil pool has an empty one.
func (p *Pool) Recipe() Recipe {
	if p == nil {
		return Recipe{}
	}
	if p.recipe.compared != nil {
		return p.recipe
	}
	r := Recipe{p.identity(), Fields{}}
	p.recipe = r
	kind := p.Owner.GetKind()
	paths := []string{p.layout.version, p.layout.infrastructure, "spec.template.spec.bootstrap", "spec.template.spec.failureDomain", "spec.rollout.after", "spec.rolloutAfter"}
	for _, path := range append(paths, p.layout.settings...) {
		r.compared.Add(kind+"."+path, at(p.Owner.Object, path))
	}
	p.markEmpty(r.compared, p.configOf(false))
	for _, t := range p.Templates {
		r.content.Add(t.GetKind()+".spec", t.Object["spec"])
	}
	return r
}

// Same reports whether machines made from one recipe satisfy the other.
func (r Recipe) Same(other Recipe) bool { return maps.EqualFunc(r.compared, other.compared, Equal) }

// SameContent reports whether two recipes' templates hold the same, whatever they are called.
func (r Recipe) SameContent(other Recipe) bool {
	return maps.EqualFunc(r.content, other.content, Equal)
}

// Diff returns the fields that make two recipes differ. For a renamed template
// these are the fields inside it, since its name only follows them.
func (r Recipe) Diff(other Recipe) []string {
	fields, inside := r.compared.Diff(other.compared), r.content.Diff(other.content)
	if own := slices.DeleteFunc(slices.Clone(fields), isName); len(own) < len(fields) && len(inside) > 0 {
		if content := slices.DeleteFunc(slices.Clone(inside), isTemplateName); len(content) > 0 {
			inside = content
		}
		return append(own, inside...)
	}
	return fields
}

// isName reports whether a field of an owner is the name of one of its templates.
func isName(path string) bool { return strings.HasSuffix(path, "Ref.name") || isTemplateName(path) }

func isTemplateName(path string) bool { return strings.HasSuffix(path, "Template.name") }
