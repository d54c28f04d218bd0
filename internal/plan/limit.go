package plan

import "slices"

// Limit is something that a plan could not see, or that it leaves out.
type Limit struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// MayHideChange is set when there may be a change that the plan does not show.
	// Such a plan never says "No changes.", and never exits 0 with --detailed-exitcode.
	MayHideChange bool `json:"mayHideChange,omitempty"`
}

// AddLimits records limits of the whole plan, each once.
func (p *Plan) AddLimits(limits ...Limit) {
	p.Limits = appendLimits(p.Limits, limits)
	p.Summary.Incomplete = p.Incomplete()
}

// AddLimits records limits of one cluster's plan, each once. Call it before Of.
func (c *Cluster) AddLimits(limits ...Limit) { c.Limits = appendLimits(c.Limits, limits) }

// Incomplete reports whether there may be a change that the plan does not show.
func (p *Plan) Incomplete() bool {
	return mayHideChange(p.Limits) || slices.ContainsFunc(p.Clusters, func(c Cluster) bool { return mayHideChange(c.Limits) })
}

func mayHideChange(limits []Limit) bool {
	return slices.ContainsFunc(limits, func(l Limit) bool { return l.MayHideChange })
}

func appendLimits(known, more []Limit) []Limit {
	for _, l := range more {
		if !slices.Contains(known, l) {
			known = append(known, l)
		}
	}
	return known
}
