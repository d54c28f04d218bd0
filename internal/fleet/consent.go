package fleet

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/plan"
)

// consent returns what a plan lets go in the cluster of a namespace. It names UIDs, so
// it reaches no machine that the plan has not seen.
func (r *Result) consent(namespace string) deploy.Consent {
	consent := deploy.Consent{Pools: map[string]guard.Allowance{}}
	planned := r.Cluster(namespace)
	if planned == nil {
		return consent
	}
	for _, pool := range planned.Pools {
		allowance := guard.Allowance{Choose: max(0, pool.Replace+pool.Delete+pool.Unknown-len(pool.Machines)), Grows: pool.Create > 0}
		for _, m := range r.seen[namespace].machines {
			switch {
			case m.Pool != pool.Name || m.Leaving:
			case slices.Contains(pool.Machines, m.Name):
				allowance.Named = append(allowance.Named, types.UID(m.UID))
			default:
				allowance.Others = append(allowance.Others, types.UID(m.UID))
			}
		}
		consent.Pools[pool.Name] = allowance
	}
	for _, ref := range plan.Of([]plan.Cluster{*planned}).Grave() {
		if ref.Kind == "CustomResourceDefinition" {
			consent.CRDs = append(consent.CRDs, ref.Name)
		}
	}
	return consent
}
