package report

import (
	"fmt"

	"coppice.dev/coppice/internal/plan"
)

// secrets lists the secrets that change, by their keys alone.
func secrets(p *plan.Plan) []section {
	verbs := map[plan.Action]string{plan.Create: "is added", plan.Update: "changes", plan.Delete: "is removed"}
	var g byText
	for _, c := range p.Clusters {
		for _, change := range c.Secrets {
			g.add(fmt.Sprintf("%s %s (%s)", change.Value, verbs[change.Action], change.Source), c.Name)
		}
	}
	return g.section("Secrets:")
}
