package site

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"coppice.dev/coppice/internal/values"
)

// Selection is the names and globs that --cluster was given. An empty one has every cluster.
type Selection []string

// Has reports whether a cluster is selected, by its name or its namespace.
func (s Selection) Has(name, namespace string) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(pattern string) bool {
		// A malformed pattern matches nothing, which Select reports.
		byName, _ := path.Match(pattern, name)
		byNamespace, _ := path.Match(pattern, namespace)
		return byName || byNamespace
	})
}

// Select returns the selected clusters. A name or a glob that matches none is an error.
func Select[C any](clusters []C, s Selection, names func(C) (name, namespace string)) ([]C, error) {
	var known []string
	for _, c := range clusters {
		known = append(known, cmp.Or(names(c)))
	}
	var errs []error
	for _, pattern := range s {
		if !slices.ContainsFunc(clusters, func(c C) bool { return Selection{pattern}.Has(names(c)) }) {
			errs = append(errs, fmt.Errorf("the site has no cluster %s. %s", pattern, values.Suggest(pattern, known)))
		}
	}
	return slices.DeleteFunc(slices.Clone(clusters), func(c C) bool { return !s.Has(names(c)) }), errors.Join(errs...)
}
