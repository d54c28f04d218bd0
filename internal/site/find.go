package site

import (
	"cmp"
	"fmt"

	"coppice.dev/coppice/internal/values"
)

// Find returns the cluster with this name or directory, as --cluster takes it.
// No name means the first, which is the management cluster.
func Find[C any](clusters []C, wanted string, names func(C) (name, namespace string)) (found C, err error) {
	var known []string
	for _, c := range clusters {
		name, namespace := names(c)
		if wanted == "" || wanted == name || wanted == namespace {
			return c, nil
		}
		known = append(known, cmp.Or(name, namespace))
	}
	return found, fmt.Errorf("the site has no cluster %s. %s", wanted, values.Suggest(wanted, known))
}
