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
