package deployment

import (
	"errors"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/values"
)

// renderWithStandIns renders a cluster. If it lacks a secrets file, made-up values stand in for the keys that the schema misses.
func (c *Cluster) renderWithStandIns() (*Release, error) {
	r, err := c.Render(Variation{})
	invalid, isInvalid := errors.AsType[*helm.Invalid](err)
	if !isInvalid {
		return r, err
	}
	var missing []values.Path
	for _, v := range invalid.Violations {
		if v.Missing != "" {
			missing = append(missing, values.Path(v.Path).Child(v.Missing))
		}
	}
	layer := c.input.StandIn(missing)
	if layer == nil {
		return nil, err
	}
	given := c.Values
	c.Values = values.Merge(layer, given)
	r, again := c.Render(Variation{})
	if _, stillInvalid := errors.AsType[*helm.Invalid](again); stillInvalid {
		// The first error is in the user's terms.
		c.Values = given
		return nil, err
	}
	return r, again
}
