package report

import (
	"fmt"
	"slices"

	"coppice.dev/coppice/internal/plan"
)

// removals gathers what units lose, and what leaves them and stays.
type removals struct {
	pruned []section
	// secrets are those that coppice made, and kept the objects that stay.
	secrets, kept byText
}

func (r *removals) add(c plan.Cluster, u plan.Unit) {
	var pruned []plan.Pruned
	for _, o := range u.Pruned {
		if o.Direct && !o.Grave {
			r.secrets.add(o.String(), c.Name)
		} else {
			pruned = append(pruned, o)
		}
	}
	if len(pruned) > 0 {
		r.pruned = append(r.pruned, pruning(c, u, pruned))
	}
	for _, o := range u.Kept {
		r.kept.add(fmt.Sprintf("%s, of unit %s: %s", o.Ref, u.Name, o.Reason), c.Name)
	}
}

func (r *removals) sections() []section {
	return slices.Concat(r.pruned, r.kept.section("These leave their unit, and stay:"),
		r.secrets.section("Secrets that coppice made for earlier values, which go once nothing needs them:"))
}

func pruning(c plan.Cluster, u plan.Unit, objects []plan.Pruned) section {
	s := section{lead: []string{fmt.Sprintf("Flux will prune %s of unit %s in %s:", count(len(objects), "object"), u.Name, c.Name)}}
	if slices.ContainsFunc(objects, func(o plan.Pruned) bool { return o.Direct || o.Reinstalled || o.Recreated }) {
		s.lead = []string{fmt.Sprintf("%s of unit %s in %s will be removed:", count(len(objects), "object"), u.Name, c.Name)}
	}
	if slices.ContainsFunc(objects, func(o plan.Pruned) bool { return o.Uncertain }) {
		s.lead = []string{fmt.Sprintf("%s of unit %s in %s will or may be removed:", count(len(objects), "object"), u.Name, c.Name)}
	}
	if u.Action == plan.Delete {
		s.lead = slices.Insert(s.lead, 0, "A removed unit is pruned by the settings that it has now, even if this change also sets prune: false.",
			"To keep its objects, go in two steps: apply prune: false first, then remove the unit.")
	}
	var rest []string
	for _, o := range objects {
		text := o.String()
		if o.With != (plan.Ref{}) {
			text += ", with " + o.With.String()
		}
		if o.Recreated {
			text += ", which Flux makes again, since it has force and cannot be changed that way"
		}
		if o.Loss != "" {
			text += ": " + o.Loss
		}
		if o.Grave {
			s.items = append(s.items, text+" (needs consent)")
		} else {
			rest = append(rest, text)
		}
	}
	s.items = append(s.items, clipped(rest)...)
	return s
}
