package catalog

import (
	"embed"
	"io/fs"
	"sync"

	"coppice.dev/coppice/internal/values"
)

//go:embed builtin/*.yaml
var builtin embed.FS

// Base is the built-in layers, merged for each kind of cluster.
type Base struct {
	management, workload, sylva *values.Node
}

// LoadBase parses the built-in catalog, once.
var LoadBase = sync.OnceValues(func() (*Base, error) {
	var problems values.Problems
	layer := func(pattern string) *values.Node {
		var merged *values.Node
		names, _ := fs.Glob(builtin, "builtin/"+pattern) // the patterns are constants
		for _, name := range names {
			content, _ := builtin.ReadFile(name) // Glob has just found it
			merged = values.Merge(merged, values.Parse(values.Source{Name: "catalog:" + name[len("builtin/"):], BuiltIn: true}, content, &problems))
		}
		return merged
	}
	common := values.Merge(layer("values.yaml"), layer("units-*.yaml"))
	return &Base{
		management: values.Merge(common, layer("management.yaml")),
		workload:   values.Merge(common, layer("workload.yaml")),
		sylva:      layer("sylva*.yaml"),
	}, problems.Err()
})

// Defaults returns what lies below a cluster's own layers. sylva is set for a
// kustomize environment.
func (b *Base) Defaults(workload, sylva bool) *values.Node {
	defaults := b.management
	if workload {
		defaults = b.workload
	}
	if sylva {
		return values.Merge(defaults, b.sylva)
	}
	return defaults
}
