package metal3

import (
	"cmp"
	"maps"
	"slices"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

type links struct {
	Ethernets []link `json:"ethernets,omitempty"`
	Bonds     []link `json:"bonds,omitempty"`
	VLANs     []link `json:"vlans,omitempty"`
}

type link struct {
	ID   string    `json:"id"`
	Name string    `json:"name"`
	MTU  int       `json:"mtu"`
	MAC  macSource `json:"macAddress"`

	Type string `json:"type,omitempty"`

	BondMode   string      `json:"bondMode,omitempty"`
	HashPolicy string      `json:"bondXmitHashPolicy,omitempty"`
	Members    []string    `json:"bondLinks,omitempty"`
	Parameters []parameter `json:"parameters,omitempty"`

	VLAN   int    `json:"vlanID,omitempty"`
	Parent string `json:"vlanLink,omitempty"`
}

type macSource struct {
	Inspected  string `json:"fromHostInterface,omitempty"`
	Annotation entry  `json:"fromAnnotation,omitzero"`
}

type parameter struct {
	Name string `json:"name"`
}

var (
	linkTypes = []string{"phy", "bond", "bridge", "dvs", "hw_veb", "hyperv", "ovs", "tap", "vhostuser", "vif"}
	bondModes = []string{"802.3ad", "active-backup", "balance-alb", "balance-rr", "balance-tlb", "balance-xor", "broadcast"}
)

// maxCards is the most that a data template takes.
const maxCards = 32

// checkMTU holds a place's mtu to what the provider's schema takes.
func checkMTU(at cluster.Place, mtu int) { at.At("mtu").CheckBetween(int64(mtu), 1280, 9000) }

// poolLinks returns a pool's interfaces, and the names that a network can be attached to.
func poolLinks(b *cluster.Build, p *cluster.Pool, macs map[string]macSource) (all links, names []string) {
	interfaces, defaults := p.Spec.Interfaces, b.Spec.Metal3.LinkDefaults
	if len(interfaces) == 0 {
		p.Place.At("network_interfaces").Rejectf("List the hosts' cards, as in eno1: {type: phy}.", "is missing")
	}
	mtus := poolMTUs(b, p)
	mac := func(name string) macSource { return cmp.Or(macs[name], macSource{Inspected: name}) }

	for _, name := range slices.Sorted(maps.Keys(interfaces)) {
		at, i := p.Origin("network_interfaces", name), interfaces[name]
		checkInterface(at, name, interfaces)
		l := link{ID: name, Name: name, MTU: mtus[name]}
		if i.Type != "bond" {
			l.Type, l.MAC = i.Type, mac(name)
			all.Ethernets = append(all.Ethernets, l)
		} else if len(i.Members) > 0 {
			l.Members, l.MAC = i.Members, mac(i.Members[0])
			l.BondMode, l.HashPolicy = cmp.Or(i.BondMode, defaults.BondMode, "802.3ad"), cmp.Or(i.HashPolicy, defaults.HashPolicy, "layer2")
			setting(b, at, "bond_mode").Choose(l.BondMode, bondModes...)
			setting(b, at, "bondXmitHashPolicy").Choose(l.HashPolicy, "layer2", "layer2+3", "layer3+4")
			// The schema wants a parameter, and takes only a map for its value, which no real one has.
			// cloud-init warns of a name that it does not know, and passes over it.
			l.Parameters = []parameter{{Name: "unused"}}
			all.Bonds = append(all.Bonds, l)
		}
		names = append(names, name)
		for n, vlan := range i.VLANs {
			id := vlanName(name, vlan.ID)
			v := link{ID: id, Name: id, MTU: mtus[id], MAC: l.MAC, VLAN: vlan.ID, Parent: name}
			checkMTU(at.At("vlans").Item(n), vlan.MTU)
			switch at := at.At("vlans").Item(n); {
			case vlan.ID < 1 || vlan.ID > 4094 || slices.Contains(names, id):
				at.At("id").Rejectf("Use each number from 1 to 4094 at most once.", "is no free VLAN number")
			case !cluster.IsInterfaceName(id):
				at.Rejectf("Give its parent a shorter name.", "would be named %s, and Linux takes 15 characters", id)
			case interfaces[id].Type != "":
				at.Rejectf("Remove that one.", "would be named %s, like another of network_interfaces", id)
			case v.MTU > l.MTU:
				at.Rejectf("Raise the mtu of "+name+".", "has a larger MTU than the interface below it")
			}
			all.VLANs, names = append(all.VLANs, v), append(names, id)
		}
	}
	if len(all.Ethernets) > maxCards {
		p.Origin("network_interfaces").Rejectf("Leave out the cards that need no settings.", "has more than the %d cards that Metal3 takes", maxCards)
	}
	return all, names
}

// setting returns the place of an interface's setting, or of its default.
func setting(b *cluster.Build, at cluster.Place, key string) cluster.Place {
	if own := at.At(key); !own.Node.Absent() {
		return own
	}
	return b.Root().At("capm3", "default_network_settings", key)
}

func checkInterface(at cluster.Place, name string, interfaces map[string]cluster.Interface) {
	i := interfaces[name]
	if !cluster.IsInterfaceName(name) {
		at.Rejectf("Start with a letter, and use at most 15 letters, digits, dots, dashes and underscores.", "cannot name an interface")
	}
	at.At("type").Choose(i.Type, linkTypes...)
	checkMTU(at, i.MTU)
	at.Ignore("it is for capo", "network", "vnicType")
	if i.Type != "bond" {
		at.Ignore("the interface is no bond", "interfaces", "bond_mode", "bondXmitHashPolicy")
		return
	}
	if len(i.Members) == 0 {
		at.At("interfaces").Rejectf("List the bond's members.", "is missing")
	}
	for n, member := range i.Members {
		if other, ok := interfaces[member]; !ok {
			at.At("interfaces").Item(n).Rejectf("Add it there, with type: phy. "+values.Suggest(member, slices.Collect(maps.Keys(interfaces))), "is not among network_interfaces")
		} else if other.Type == "bond" || slices.Contains(i.Members[:n], member) {
			at.At("interfaces").Item(n).Rejectf("List each card once.", "cannot be a member of this bond")
		}
		for bond, other := range interfaces {
			if bond < name && other.Type == "bond" && slices.Contains(other.Members, member) {
				at.At("interfaces").Item(n).Rejectf("Put each card in one bond.", "is a member of another bond too")
			}
		}
	}
}
