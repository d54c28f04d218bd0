package report

import (
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/rollout"
)

// holds lists the machines that the guard holds.
func holds(p *plan.Plan) []section {
	var g byText
	for _, c := range p.Clusters {
		for _, hold := range c.Held {
			g.add(hold.String(), c.Name)
		}
	}
	if len(g.order) == 0 {
		return nil
	}
	return append(g.section("Held:"), section{lead: []string{"A held machine goes only if the plan above names it. " + rollout.HoldAdvice + "."}})
}
