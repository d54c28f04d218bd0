package release

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// At returns a field of an object without copying it, or nil.
func At(object map[string]any, path ...string) any {
	v, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return v
}

// Text returns a field that is a string, or "".
func Text(object map[string]any, path ...string) string {
	s, _ := At(object, path...).(string)
	return s
}

// Map returns a field that is a map, or nil.
func Map(object map[string]any, path ...string) map[string]any {
	m, _ := At(object, path...).(map[string]any)
	return m
}

// Maps returns the maps in a field that is a list.
func Maps(object map[string]any, path ...string) (found []map[string]any) {
	items, _ := At(object, path...).([]any)
	for _, item := range items {
		if m, ok := item.(map[string]any); ok {
			found = append(found, m)
		}
	}
	return found
}
