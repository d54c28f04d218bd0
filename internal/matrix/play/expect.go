package play

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/matrix"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// expectation is what a step says of machines: those of some pools of one cluster go, and no others.
type expectation struct {
	step matrix.Step
	// namespace is that of the step's cluster.
	namespace string
}

func (e expectation) covers(namespace, pool string) bool {
	return namespace == e.namespace && (e.step.Do == matrix.Delete || e.step.Replaces.Has(pool))
}

// checkPlan holds a plan of the whole site to the step. The other cluster counts
// although it is not applied: its next apply would replace the machines.
func (e expectation) checkPlan(p *plan.Plan) error {
	var errs []error
	fail := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }
	for _, c := range p.Clusters {
		for _, blocker := range c.Blockers {
			fail("the plan for %s is blocked: %s", c.Name, blocker.Message)
		}
		var pools []string
		for _, pool := range c.Pools {
			pools = append(pools, pool.Name)
			switch covered, going := e.covers(c.Namespace, pool.Name), pool.Replace+pool.Delete+pool.Unknown; {
			case !covered && going > 0:
				fail("the step may not replace machines of %s/%s, and %s would go%s", c.Name, pool.Name, count(going, "machine"), because(pool))
			case covered && pool.Size-pool.Create > pool.Replace+pool.Unknown:
				fail("the step must replace the machines of %s/%s, and %s would stay", c.Name, pool.Name, count(pool.Size-pool.Create-pool.Replace-pool.Unknown, "machine"))
			}
		}
		if c.Namespace != e.namespace {
			continue
		}
		for _, name := range e.step.Replaces.Names {
			if !slices.Contains(pools, name) {
				fail("the step must replace the pool %s, which %s does not have. %s", name, c.Name, values.Suggest(name, pools))
			}
		}
		if e.step.Do == matrix.Update && !c.Changes() {
			fail("the step changes nothing of %s, so it would test nothing", c.Name)
		}
	}
	return errors.Join(errs...)
}

func because(pool plan.Pool) string {
	reasons := slices.Clone(pool.Reasons)
	for _, cause := range pool.Causes {
		reasons = append(reasons, cause.Value+" changes")
	}
	if len(reasons) == 0 {
		return ""
	}
	return ", because " + strings.Join(reasons, " and ")
}

// census is the machines of each cluster, by its namespace.
type census map[string][]rollout.Machine

// checkMachines holds what happened to the step. It relies on no plan, and returns the machines that went.
func (e expectation) checkMachines(before, after census) (gone []string, err error) {
	var extra, missing []string
	for _, namespace := range slices.Sorted(maps.Keys(before)) {
		for _, m := range before[namespace] {
			stays := slices.ContainsFunc(after[namespace], func(later rollout.Machine) bool { return later.UID == m.UID && !later.Leaving })
			switch covered := e.covers(namespace, m.Pool); {
			case m.Leaving:
			case stays && covered:
				missing = append(missing, m.Name)
			case !stays && !covered:
				extra = append(extra, m.Name)
			case !stays:
				gone = append(gone, m.Name)
			}
		}
	}
	if len(extra) > 0 {
		err = fmt.Errorf("machines went that the step may not replace: %s", strings.Join(extra, ", "))
	}
	if len(missing) > 0 {
		err = errors.Join(err, fmt.Errorf("machines are still there that had to go: %s", strings.Join(missing, ", ")))
	}
	return append(gone, extra...), err
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
