package plan

import (
	"fmt"
	"slices"
	"time"

	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// BlockedPod is a pod whose eviction the API server will always refuse.
type BlockedPod struct {
	// Name is NAMESPACE/NAME.
	Name, Node string
	// Cause names the PodDisruptionBudget, and says why it allows nothing. Advice says how to mend that.
	Cause, Advice string
	// Operator is the object that owns the budget, whose controller may lift it for a drain.
	Operator string
	// Units are those of the site that apply the budget or the pod's workload.
	Units []string
}

// budgetBlockers blocks a change that drains a node which can never be emptied.
func (p *planner) budgetBlockers(pods []BlockedPod, going map[string]departure) {
	// blocked counts, by pool, the machines that have such a pod among those that Cluster API chooses from.
	blocked, counted := map[string]int{}, map[string]bool{}
	for _, pod := range pods {
		if m, goes := going[pod.Node]; goes && !m.certain && !counted[pod.Node] && pod.Operator == "" {
			counted[pod.Node] = true
			blocked[m.Pool]++
		}
	}
	// One pod of each budget is enough, and one that is sure to be evicted says most.
	said := map[string]bool{}
	for _, certain := range []bool{true, false} {
		for _, pod := range pods {
			m, goes := going[pod.Node]
			pool := p.out.pool(m.Pool)
			unavoidable := m.certain || len(p.machines(m.Pool))-blocked[m.Pool] < pool.Replace+pool.Delete
			if !goes || unavoidable != certain || said[pod.Cause] {
				continue
			}
			said[pod.Cause] = true
			p.judgeBudget(pod, m, certain)
		}
	}
}

func (p *planner) judgeBudget(pod BlockedPod, m departure, certain bool) {
	fact := fmt.Sprintf("the pod %s on machine %s cannot be evicted: %s", pod.Name, m.Name, pod.Cause)
	changing := slices.IndexFunc(p.out.Units, func(u Unit) bool { return slices.Contains(pod.Units, u.Name) })
	switch timeout := p.drainTimeout(m); {
	case timeout > 0:
		p.note("%s. It is killed when the drain gives up, after %s", fact, timeout)
	case pod.Operator != "":
		p.note("%s. The drain waits until %s lifts that", fact, pod.Operator)
	case changing >= 0:
		p.note("%s. The drain waits for ever, unless the change of unit %s mends that", fact, p.out.Units[changing].Name)
	case !certain:
		p.note("%s. If that machine goes, its drain waits for ever. %s", fact, pod.Advice)
	default:
		p.block("disruption-budget", values.Position{}, "%s, so the drain would never end. %s", fact, pod.Advice)
	}
}

// drainTimeout returns how long a machine is drained at most, or 0 for no limit. A pool's new setting reaches its old machines.
func (p *planner) drainTimeout(m departure) time.Duration {
	pool := rollout.Find(p.new, m.Pool)
	if pool == nil {
		if seconds := m.Object.Spec.Deletion.NodeDrainTimeoutSeconds; seconds != nil {
			return time.Duration(*seconds) * time.Second
		}
		return 0
	}
	timeout, _ := timeoutOf(pool, "nodeDrainTimeout")
	return timeout
}
