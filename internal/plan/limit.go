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
func (p *Plan) Incomplete() bool { return p.hasLimit(mayHideChange) }

func mayHideChange(l Limit) bool { return l.MayHideChange }

// unjudgedEdits are the codes of the limits that stand for an edit of a cluster's values, directory or chart.
var unjudgedEdits = []string{"workload-left-out", "new-side-only", "cluster-removed", "cluster-restored", "chart-uncommitted", "scripts-differ", "delivery-changed", "machines-in-chart", "provider-elsewhere"}

// HasUnjudgedEdit reports whether the plan sees that a cluster is edited, and cannot tell what becomes of its machines.
func (p *Plan) HasUnjudgedEdit() bool {
	return p.hasLimit(func(l Limit) bool { return l.MayHideChange && slices.Contains(unjudgedEdits, l.Code) })
}

func (p *Plan) hasLimit(matches func(Limit) bool) bool {
	return slices.ContainsFunc(p.Limits, matches) || slices.ContainsFunc(p.Clusters, func(c Cluster) bool { return slices.ContainsFunc(c.Limits, matches) })
}

func appendLimits(known, more []Limit) []Limit {
	for _, l := range more {
		if !slices.Contains(known, l) {
			known = append(known, l)
		}
	}
	return known
}
