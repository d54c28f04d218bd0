package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/release"
)

// Volume is a volume whose data is on the disks of machines that go.
type Volume struct {
	// Name is the PersistentVolume's, or Longhorn's for a volume that has none.
	Name string `json:"name"`
	// Claim is NAMESPACE/NAME.
	Claim string `json:"claim,omitempty"`
	Size  string `json:"size,omitempty"`
	// Machines are those that hold the data, and go or may.
	Machines []string `json:"machines"`
	// Certain is set when nothing can save the data. Otherwise Reason says what its loss depends on.
	Certain bool   `json:"certain"`
	Reason  string `json:"reason,omitempty"`
}

func (v Volume) String() string {
	if v.Claim == "" {
		return "the volume " + v.Name
	}
	return "the volume " + v.Name + " of the claim " + v.Claim
}

// NodeVolume is a volume whose data is on the disks of nodes.
type NodeVolume struct {
	Name, Claim, Size string
	// Nodes are those on one of which the data of a volume without replicas is.
	Nodes []string
	// Replicas are the healthy copies of a Longhorn volume.
	Replicas []Replica
}

// Replica is a copy of a Longhorn volume.
type Replica struct{ Node, DiskPath string }

// Volumes counts the volumes that are lost with machines, or may be.
func (p *Plan) Volumes() (certain, possible int) {
	for _, c := range p.Clusters {
		for _, v := range c.Volumes {
			if v.Certain {
				certain++
			} else {
				possible++
			}
		}
	}
	return certain, possible
}

func (p *planner) lostVolumes(volumes []NodeVolume, going map[string]departure) {
	for _, v := range volumes {
		lost := Volume{Name: v.Name, Claim: v.Claim, Size: v.Size}
		if len(v.Replicas) > 0 {
			lost.Machines = p.lastReplicas(v.Replicas, going)
			lost.Reason = "all its replicas are on disks that are wiped or leave, so it lasts only if Longhorn can copy it in time"
		}
		for _, node := range v.Nodes {
			if m, goes := going[node]; goes {
				lost.Machines = append(lost.Machines, m.Name)
			}
		}
		switch {
		case len(lost.Machines) == 0:
			continue
		case len(v.Replicas) > 0:
		case len(lost.Machines) == len(v.Nodes) && !slices.ContainsFunc(v.Nodes, func(node string) bool { return !going[node].certain }):
			lost.Certain = true
		case len(v.Nodes) > 1:
			lost.Reason = "it does not say which node has its data"
		default:
			lost.Reason = "the plan cannot tell whether that machine goes"
		}
		lost.Machines = slices.Compact(slices.Sorted(slices.Values(lost.Machines)))
		p.out.Volumes = append(p.out.Volumes, lost)
	}
	slices.SortFunc(p.out.Volumes, func(a, b Volume) int { return cmp.Or(cmp.Compare(a.Claim, b.Claim), cmp.Compare(a.Name, b.Name)) })
}

// lastReplicas returns the machines that take a Longhorn volume's replicas along, or nil if one replica remains.
func (p *planner) lastReplicas(replicas []Replica, going map[string]departure) (machines []string) {
	for _, replica := range replicas {
		m, goes := going[replica.Node]
		switch {
		case goes && !p.keepsDisk(m, replica.DiskPath):
			machines = append(machines, m.Name)
		case goes, p.hasNode(replica.Node):
			return nil
		}
	}
	return machines
}

// hasNode reports whether a Node is that of a machine which is not being deleted.
func (p *planner) hasNode(name string) bool {
	for _, m := range p.before.Machines {
		if !m.Leaving && m.Object != nil && m.Object.Status.NodeRef.Name == name {
			return true
		}
	}
	return false
}

// keepsDisk reports whether what a machine has at a path is there for the next machine of its host.
func (p *planner) keepsDisk(m departure, path string) bool {
	// A host that a smaller pool gives up may never be used again.
	if p.after == nil || p.out.pool(m.Pool).Delete > 0 {
		return false
	}
	for _, host := range slices.Concat(allOfKind(clusterObjects(p.after.Units), hostKind), p.before.ForeignHosts) {
		if release.Text(host.Object, "spec", "consumerRef", "name") == m.Object.Spec.InfrastructureRef.Name {
			// apply turns a host's cleaning off before its machine goes, so only the disk of the OS is written over.
			return slices.ContainsFunc(dataDisks(host), func(d dataDisk) bool { return d.path == strings.TrimSuffix(path, "/") })
		}
	}
	return false
}

// coversVolumes returns an error if a later plan of the cluster loses a volume that c did not show.
func (c Cluster) coversVolumes(later Cluster) error {
	if later.nodesUnread() && !c.nodesUnread() {
		return fmt.Errorf("%s cannot be read now, so volumes that it did not show may be lost", later.Name)
	}
	for _, v := range later.Volumes {
		if !slices.ContainsFunc(c.Volumes, func(shown Volume) bool { return shown.Name == v.Name && shown.Claim == v.Claim }) {
			return fmt.Errorf("in %s, %s would go with a machine, which it did not show", later.Name, v)
		}
	}
	return nil
}
