package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Census is the objects of one cluster that an apply could lose, at one moment.
type Census map[types.UID]Counted

// Counted is an object of a Census.
type Counted struct {
	Ref
	// Watched is set when it is the site's, so that only a plan may remove it.
	Watched bool
}

// Unannounced returns what a cluster lost between two moments although the plan
// did not name it. An object that is back under a new UID was lost too.
func (p *Plan) Unannounced(before, after Census) []Ref {
	named := map[Ref]bool{}
	// unnamed counts, by namespace, the machines that may go by Cluster API's choice.
	unnamed := map[string]int{}
	for _, c := range p.Clusters {
		for _, u := range c.Units {
			for _, o := range u.Pruned {
				named[o.Ref] = true
			}
		}
		for _, pool := range c.Pools {
			unnamed[c.Namespace] += pool.Unnamed()
			for _, name := range slices.Concat(pool.Machines, pool.Rolling) {
				named[Ref{Group: machineKind.Group, Kind: machineKind.Kind, Namespace: c.Namespace, Name: name}] = true
			}
		}
	}
	// What a unit took over and made again is the site's by now.
	taken := map[Ref]bool{}
	for _, o := range after {
		taken[o.Ref] = o.Watched
	}
	var lost []Ref
	for uid, o := range before {
		_, remains := after[uid]
		if (o.Watched || taken[o.Ref]) && !remains && !named[o.Ref] && !named[Ref{Kind: namespaceKind.Kind, Name: o.Namespace, Remote: o.Remote}] {
			lost = append(lost, o.Ref)
		}
	}
	slices.SortFunc(lost, func(a, b Ref) int { return strings.Compare(a.String(), b.String()) })
	var unannounced []Ref
	for _, ref := range lost {
		if ref.GroupKind() == machineKind && unnamed[ref.Namespace] > 0 {
			unnamed[ref.Namespace]--
		} else {
			unannounced = append(unannounced, ref)
		}
	}
	return unannounced
}
