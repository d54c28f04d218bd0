package plan

import (
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/release"
)

// decidesOnMachines reports whether an object owns machines, is one, carries one, or has them replaced.
func decidesOnMachines(ref Ref) bool {
	if ref.Group == "metal3.io" {
		return ref.Kind == hostKind
	}
	return strings.HasSuffix(ref.Group, "cluster.x-k8s.io") && (strings.HasSuffix(ref.Kind, "ControlPlane") ||
		slices.Contains([]string{"Cluster", "ClusterClass", "MachineDeployment", "MachinePool", "MachineSet", "Machine", healthCheckKind}, ref.Kind))
}

const healthCheckKind = "MachineHealthCheck"

// strayDoubts returns the changes that other units than cluster make to such objects. The pools do not show them.
func (p *planner) strayDoubts() (doubts []Doubt) {
	for _, u := range p.out.Units {
		if u.Name == release.ClusterUnit {
			continue
		}
		var refs []Ref
		for _, o := range u.Objects {
			// A new object takes no machine, unless it judges them or is the cluster's own over again.
			if o.Action == Update && o.Kind != hostKind || o.Action == Create && (o.Kind == healthCheckKind || find(p.before.Objects, o.Ref) != nil) {
				refs = append(refs, o.Ref)
			}
		}
		for _, o := range u.Pruned {
			if o.Kind != healthCheckKind {
				refs = append(refs, o.Ref)
			}
		}
		if i := slices.IndexFunc(refs, decidesOnMachines); i >= 0 {
			doubts = append(doubts, Doubt{Reason: fmt.Sprintf("the unit %s changes %s, and coppice follows machines only in the unit %s", u.Name, refs[i], release.ClusterUnit)})
		}
	}
	return doubts
}
