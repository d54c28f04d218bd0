package render

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/values"
)

// Variant returns the Cluster API objects that the cluster would have with
// other values. Half of an edit is often no valid site, so mistakes are passed
// over: a wrong value counts as absent.
func (c *Cluster) Variant(tree *values.Node) []*unstructured.Unstructured {
	return c.catalog(tree, &values.Problems{}).Cluster.Objects
}

// Resolve returns what a value comes to among other values, or nil. It is Broken if its template fails.
func (c *Cluster) Resolve(tree *values.Node, path values.Path) *values.Node {
	return c.catalog(tree, &values.Problems{}).Value(path...)
}
