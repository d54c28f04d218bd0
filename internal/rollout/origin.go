package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Content returns all that the pool makes a new machine from.
func (p *Pool) Content() Fields { return p.contentOf(p.configOf(false), p.Templates) }

// Origin returns all that a machine of the pool was made from. Its templates are looked for among the objects.
func (p *Pool) Origin(m Machine, objects []*unstructured.Unstructured) Fields {
	var made Pool
	templates := templatesByName(objects)
	for _, ref := range []Ref{m.Infrastructure, m.Bootstrap} {
		made.follow(map[string]any{"kind": ref.Kind, "name": ref.Name}, templates)
	}
	return p.contentOf(m.Config, made.Templates)
}

func (p *Pool) contentOf(config map[string]any, templates []*unstructured.Unstructured) Fields {
	content := Fields{}.Add(p.configKind()+".spec", config)
	for _, t := range templates {
		content.Add(t.GetKind()+".metadata.name", t.GetName()).Add(t.GetKind()+".spec", t.Object["spec"])
	}
	return content
}

// MadeFrom reports whether the objects have the templates that a machine names.
func (m Machine) MadeFrom(objects []*unstructured.Unstructured) bool {
	has := func(ref Ref) bool {
		return ref.Name == "" || slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool {
			return o.GetName() == ref.Name && o.GetKind() == ref.Kind
		})
	}
	return has(m.Infrastructure) && has(m.Bootstrap)
}
