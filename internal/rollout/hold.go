package rollout

import (
	"fmt"
	"strings"
)

// Hold is machines of one pool that a controller wants gone, and that the guard keeps for want of consent.
type Hold struct {
	Pool     string   `json:"pool"`
	Machines []string `json:"machines"`
	// WantedBy is the pool's object, and Cause its reason.
	WantedBy string `json:"wantedBy"`
	Cause    string `json:"cause"`
	// Outdated is set if the cause is that the machines differ from the pool's spec.
	Outdated bool `json:"outdated,omitempty"`
	// SetBack is set if the cause is an edit that is no longer there. Any apply ends the hold.
	SetBack bool `json:"-"`
	// Surge names the machines that the rollout has added. The guard cannot stop that.
	Surge []string `json:"surge,omitempty"`
}

// HoldAdvice says what to do about any hold.
const HoldAdvice = "Unless an apply is running, run `coppice plan` and `coppice apply`: they set back an edit made by hand, or finish the rollout. " +
	"To let one machine go now, delete it with kubectl"

// ControlPlaneRisk is why a control plane should not stay inside a rollout.
const ControlPlaneRisk = "etcd may be left with an even number of members, and with two it stops if either does; " +
	"a version upgrade that is half done keeps workers from being made or repaired"

// String says what is held and why, and what the hold costs meanwhile.
func (h Hold) String() string {
	text := fmt.Sprintf("the guard holds %s, which %s wants gone because %s", strings.Join(h.Machines, ", "), h.WantedBy, h.Cause)
	if len(h.Surge) == 0 {
		return text
	}
	text += ". The rollout has added " + strings.Join(h.Surge, ", ")
	if h.Pool == ControlPlane {
		text += ". That is a risk: " + ControlPlaneRisk
	}
	return text
}
