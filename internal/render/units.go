package render

import (
	"coppice.dev/coppice/internal/catalog"
	"coppice.dev/coppice/internal/settings"
	"coppice.dev/coppice/internal/site"
	"coppice.dev/coppice/internal/values"
)

// Units describes each unit that the cluster has or could have.
func (c *Cluster) Units() []catalog.Summary {
	return c.catalog(c.Values, &values.Problems{}).Summaries()
}

// BuiltInUnits describes the catalog as a management cluster has it that sets
// nothing but its infrastructure provider.
func BuiltInUnits(infrastructure string) ([]catalog.Summary, error) {
	base, err := catalog.LoadBase()
	if err != nil {
		return nil, err
	}
	choice := values.From(infrastructure, values.Position{}, false)
	layer := new(values.Node).With(values.Path{"cluster", "capi_providers", "infra_provider"}, choice)
	s := &Site{Settings: settings.Default(), base: base}
	return s.newCluster(&site.Cluster{Layers: []*values.Node{layer}}, false).Units(), nil
}
