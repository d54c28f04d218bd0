package report

import (
	"slices"
	"time"

	"coppice.dev/coppice/internal/plan"
)

// certificates says when those of the control planes end, the soonest first, and when the kubeconfig does.
func certificates(p *plan.Plan) []section {
	clusters := slices.DeleteFunc(slices.Clone(p.Clusters), func(c plan.Cluster) bool { return c.Certificates == nil })
	slices.SortStableFunc(clusters, func(a, b plan.Cluster) int { return a.Certificates.Time.Compare(b.Certificates.Time) })
	var g byText
	for _, c := range clusters {
		text := "the control plane's certificates expire on " + c.Certificates.Date()
		if c.Certificates.Estimate {
			text += ", a year after its oldest machine was made, unless they were renewed"
		}
		g.add(text, c.Name)
	}
	s := section{lead: []string{"Certificates:"}}
	if found := g.section(""); found != nil {
		s.items = found[0].items
	}
	if !p.KubeconfigExpires.IsZero() {
		s.items = append(s.items, "the kubeconfig in use expires on "+p.KubeconfigExpires.UTC().Format(time.DateOnly))
	}
	if len(s.items) == 0 {
		return nil
	}
	return []section{s}
}
