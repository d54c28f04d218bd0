package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/rollout"
)

// Outcome is what happened to a cluster's machines, beside its plan.
type Outcome struct {
	// Gone are the machines that the plan allowed to go, and that did.
	Gone []string
	// Extra went although the plan did not say so.
	Extra []string
	// Missing are still there although the plan said that they would go.
	Missing []string
}

// Outcome compares the machines from when the plan was made with those after the apply.
func (c *Cluster) Outcome(before, after []rollout.Machine) Outcome {
	remains := map[string]bool{}
	for _, m := range after {
		remains[m.UID] = !m.Leaving
	}
	var o Outcome
	// chosen counts, by pool, the machines that went and were Cluster API's choice.
	chosen := map[string]int{}
	for _, m := range before {
		pool := c.pool(m.Pool)
		named := slices.Contains(pool.Machines, m.Name)
		switch {
		case m.Leaving:
		case remains[m.UID]:
			if named {
				o.Missing = append(o.Missing, m.Name)
			}
		case named || slices.Contains(pool.Rolling, m.Name):
			o.Gone = append(o.Gone, m.Name)
		case chosen[m.Pool] < pool.Unnamed():
			chosen[m.Pool]++
			o.Gone = append(o.Gone, m.Name)
		default:
			o.Extra = append(o.Extra, m.Name)
		}
	}
	return o
}

// Err returns an error if the outcome is not the plan's.
func (o Outcome) Err() error {
	var errs []error
	if len(o.Extra) > 0 {
		errs = append(errs, fmt.Errorf("MACHINES WERE REPLACED THAT THE PLAN DID NOT NAME: %s\n"+
			"Unless someone deleted them, or a health check did, this is a fault in coppice: please report it", strings.Join(o.Extra, ", ")))
	}
	if len(o.Missing) > 0 {
		errs = append(errs, fmt.Errorf("machines that the plan named were not replaced, so they lack the change: %s", strings.Join(o.Missing, ", ")))
	}
	return errors.Join(errs...)
}
