package report

import (
	"fmt"
	"slices"

	"coppice.dev/coppice/internal/plan"
)

// limits lists all that limits a plan. What may hide a change comes first.
func limits(p *plan.Plan) []section {
	return slices.Concat(limitsUnder("This plan could not see everything:", p, true), limitsUnder("Limits:", p, false))
}

// limitsUnder leaves no limit out, however many there are.
func limitsUnder(lead string, p *plan.Plan, mayHideChange bool) []section {
	describe := func(l plan.Limit) string { return fmt.Sprintf("%s (%s)", l.Message, l.Code) }
	s := section{lead: []string{lead}, keep: true}
	for _, l := range p.Limits {
		if l.MayHideChange == mayHideChange {
			s.items = append(s.items, describe(l))
		}
	}
	var g byText
	for _, c := range p.Clusters {
		for _, l := range c.Limits {
			if l.MayHideChange == mayHideChange {
				g.add(describe(l), c.Name)
			}
		}
	}
	for _, text := range g.order {
		s.items = append(s.items, some(g.clusters[text], 3)+": "+text)
	}
	if len(s.items) == 0 {
		return nil
	}
	return []section{s}
}
