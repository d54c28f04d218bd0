package plan

import (
	"time"

	"coppice.dev/coppice/internal/rollout"
)

// timeoutOf returns one of a pool's limits on the removal of a machine, as either version of the API writes it. 0 is none.
func timeoutOf(pool *rollout.Pool, name string) (timeout time.Duration, isSet bool) {
	for _, template := range []string{"spec.template", "spec.machineTemplate"} {
		if seconds, isSet := rollout.Field(pool.Owner, template+".spec.deletion."+name+"Seconds").(int64); isSet {
			return time.Duration(seconds) * time.Second, true
		}
	}
	for _, parent := range []string{"spec.machineTemplate.", "spec.template.spec."} {
		if text, isSet := rollout.Field(pool.Owner, parent+name).(string); isSet {
			timeout, _ := time.ParseDuration(text) // the API server refuses any other text
			return timeout, true
		}
	}
	return 0, false
}

// limitShorterDrains names the pools that give up on a machine sooner. Cluster API hands that to a machine that is already going, and counts from when it began.
func (p *planner) limitShorterDrains() {
	var pools []string
	for _, old := range p.old {
		next := rollout.Find(p.new, old.Name)
		if next == nil {
			continue
		}
		isShorter := func(name string) bool {
			was, wasSet := timeoutOf(old, name)
			will, isSet := timeoutOf(next, name)
			// RKE2 has short ones by default.
			return wasSet && !isSet && next.Owner.GetKind() == "RKE2ControlPlane" || will > 0 && (was == 0 || will < was)
		}
		if isShorter("nodeDrainTimeout") || isShorter("nodeVolumeDetachTimeout") {
			pools = append(pools, old.Name)
		}
	}
	if len(pools) > 0 {
		p.out.AddLimits(Limit{Code: "wait-ends", MayHideChange: true, Message: "these pools wait less for a drain or for volumes. " +
			"A machine that is stuck at that goes at once, with any data that only it has, such as a last replica of Longhorn's: " + Names(pools)})
	}
}
