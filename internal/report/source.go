package report

import (
	"strings"

	"coppice.dev/coppice/internal/plan"
)

// sources lists the clusters whose releases Flux will reach in another way.
func sources(p *plan.Plan) []section {
	var g byText
	for _, c := range p.Clusters {
		if len(c.Source) > 0 {
			g.add(strings.Join(c.Source, ", "), c.Name)
		}
	}
	return g.section("The source of the releases changes (registry in coppice.yaml):")
}
