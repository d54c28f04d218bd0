package plan

import (
	"fmt"
	"strings"
)

// LeftOut returns the limits of a plan that --cluster has narrowed, given the plans of the other clusters.
func LeftOut(others []Cluster) (limits []Limit) {
	var disrupted, changed []string
	for _, c := range others {
		if c.Disrupts() {
			disrupted = append(disrupted, c.Name)
		} else if c.Changes() {
			changed = append(changed, c.Name)
		}
	}
	say := func(names []string, effect string) {
		if len(names) > 0 {
			limits = append(limits, Limit{Code: "not-selected", Message: fmt.Sprintf("--cluster leaves out %s, whose next apply %s", Names(names), effect)})
		}
	}
	say(disrupted, "would or may replace or delete machines")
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
