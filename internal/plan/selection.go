package plan

import (
	"fmt"
	"slices"
	"strings"
)

// LeftOut returns the limits of a plan that --cluster has narrowed, given the plans of the other clusters.
func LeftOut(others []Cluster) (limits []Limit) {
	var disrupted, losing, blocked, unseen, changed []string
	for _, c := range others {
		loses := len(Of([]Cluster{c}).Grave()) > 0
		if loses {
			losing = append(losing, c.Name)
		}
		switch {
		case c.Disrupts():
			disrupted = append(disrupted, c.Name)
		case loses:
		case len(c.Blockers) > 0:
			blocked = append(blocked, c.Name)
		case slices.ContainsFunc(c.Limits, mayHideChange):
			unseen = append(unseen, c.Name)
		case c.Changes():
			changed = append(changed, c.Name)
		}
	}
	say := func(names []string, effect string) {
		if len(names) > 0 {
			limits = append(limits, Limit{Code: "not-selected", Message: fmt.Sprintf("--cluster leaves out %s, whose next apply %s", Names(names), effect)})
		}
	}
	say(disrupted, "would or may replace or delete machines")
	say(losing, "has removals that need consent")
	say(blocked, "is blocked")
	say(unseen, "may do more than a plan can see")
	say(changed, "would change something, and replace no machine")
	return limits
}

// Names joins names for a limit's message, which a fleet must not make endless.
func Names(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
