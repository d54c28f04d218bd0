package deployment

import (
	"strings"

	"coppice.dev/coppice/internal/helm/engine"
	"coppice.dev/coppice/internal/values"
)

// failedTemplate returns the path of the user's template that was running at a failure, or else
// the path that the chart was evaluating. They differ when one of the chart's values reads the user's.
func (c *Cluster) failedTemplate(failure *engine.Error) values.Path {
	found, longest := values.Path(failure.Value), 0
	if len(found) > 0 && c.Values.At(found...) != nil {
		return found
	}
	c.Values.Leaves(func(path values.Path, leaf *values.Node) {
		if len(leaf.Text) > longest && strings.Contains(leaf.Text, "{{") && strings.Contains(failure.Text, leaf.Text) {
			found, longest = path, len(leaf.Text)
		}
	})
	return found
}
