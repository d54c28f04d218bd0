package metal3

import (
	"cmp"
	"strconv"

	"coppice.dev/coppice/internal/cluster"
)

// poolMTUs returns the MTU of each of a pool's interfaces and VLANs, by name.
//
// Each has its own, or else its network's, or else the default. A bond's members take the
// bond's, and a VLAN its parent's. A parent with none of its own grows to carry its VLANs.
func poolMTUs(b *cluster.Build, p *cluster.Pool) map[string]int {
	interfaces, ofNetwork, mtus := p.Spec.Interfaces, map[string]int{}, map[string]int{}
	for name, attachment := range p.Spec.Metal3.Networks {
		ofNetwork[attachment.Interface] = max(ofNetwork[attachment.Interface], b.Spec.Metal3.Networks[name].MTU)
	}
	set := func(name string, inherited int) {
		i := interfaces[name]
		base := cmp.Or(i.MTU, inherited)
		largest := base
		for _, vlan := range i.VLANs {
			// A VLAN does not grow with its neighbours: the switch may not carry larger frames on it.
			id := vlanName(name, vlan.ID)
			mtus[id] = cmp.Or(vlan.MTU, ofNetwork[id], base)
			largest = max(largest, mtus[id])
		}
		mtus[name] = cmp.Or(i.MTU, largest)
	}
	for name := range interfaces {
		set(name, cmp.Or(ofNetwork[name], b.Spec.Metal3.LinkDefaults.MTU, 1500))
	}
	for name, i := range interfaces {
		for _, member := range i.Members {
			set(member, mtus[name])
			mtus[member] = cmp.Or(interfaces[member].MTU, mtus[name])
		}
	}
	return mtus
}

func vlanName(parent string, id int) string { return parent + "." + strconv.Itoa(id) }
