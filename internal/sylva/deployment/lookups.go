package deployment

import (
	"slices"
	"strings"
)

// Question is a lookup of the chart's.
type Question struct{ Kind, Namespace, Name string }

// IsMiss reports whether a lookup has found nothing. Without a name it asks for a list.
func IsMiss(name string, found map[string]any) bool {
	items, _ := found["items"].([]any)
	return len(found) == 0 || name == "" && len(items) == 0
}

// notingMisses returns a lookup that records in Unanswered what only a cluster could have found.
func (r *Release) notingMisses(lookup Lookup) Lookup {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := lookup(apiVersion, kind, namespace, name)
		// The old side stands for what the chart itself leaves in its namespace.
		isOwn := namespace == r.Namespace && (kind == "Secret" || kind == "ConfigMap" || strings.Contains(apiVersion, ".toolkit.fluxcd.io/"))
		q := Question{kind, namespace, name}
		if IsMiss(name, found) && !isOwn && !slices.Contains(r.Unanswered, q) {
			r.Unanswered = append(r.Unanswered, q)
		}
		return found, err
	}
}
