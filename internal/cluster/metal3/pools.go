package metal3

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

// primary names the network that has the default route and the API's address.
const primary = "primary"

type poolSpec struct {
	Cluster    string            `json:"clusterName"`
	NamePrefix string            `json:"namePrefix"`
	Ranges     []addressRange    `json:"pools"`
	Prefix     int               `json:"prefix"`
	Gateway    string            `json:"gateway,omitempty"`
	Fixed      map[string]string `json:"preAllocations,omitempty"`
}

type addressRange struct {
	Start string `json:"start"`
	End   string `json:"end"`
}

func (r addressRange) contains(text string) bool {
	start, _ := netip.ParseAddr(r.Start) // checkNetwork reports either
	end, _ := netip.ParseAddr(r.End)
	address, err := netip.ParseAddr(text)
	return err == nil && start.Compare(address) <= 0 && address.Compare(end) <= 0
}

func poolName(b *cluster.Build, network string) string { return b.Spec.Name + "-" + network }

// addPools adds an IPPool for each network.
func addPools(b *cluster.Build) {
	networks, root := b.Spec.Metal3.Networks, b.Root().At("capm3")
	if _, ok := networks[primary]; !ok {
		root.At("networks", primary).Rejectf("Give its subnet, gateway, start, end and interface.", "is missing")
	}
	for i, server := range b.Spec.Metal3.DNS {
		root.At("dns_servers").Item(i).CheckAddress(server)
	}
	checkMTU(root.At("default_network_settings"), b.Spec.Metal3.LinkDefaults.MTU)
	checkOverlaps(b)
	fixed := fixedAddresses(b)
	for _, name := range slices.Sorted(maps.Keys(networks)) {
		network := networks[name]
		subnet := checkNetwork(b, root.At("networks", name), name, network)
		b.Add(b.Object(schema.GroupVersionKind{Group: "ipam.metal3.io", Version: "v1alpha1", Kind: "IPPool"}, poolName(b, name), &poolSpec{
			Cluster: b.Spec.Name, NamePrefix: poolName(b, name), Ranges: []addressRange{{network.Start, network.End}},
			Prefix: subnet.Bits(), Gateway: network.Gateway, Fixed: fixed[name],
		}))
	}
}

func checkNetwork(b *cluster.Build, at cluster.Place, name string, network cluster.Network) netip.Prefix {
	if len(validation.IsDNS1123Label(poolName(b, name))) > 0 && len(validation.IsDNS1123Label(b.Spec.Name)) == 0 {
		at.Rejectf("Use lower-case letters, digits and dashes, and at most 62 with the cluster's name.", "cannot name a network")
	}
	subnet, err := netip.ParsePrefix(network.Subnet)
	if err != nil {
		at.At("subnet").Rejectf("Write a range such as 192.0.2.0/24.", "must be an address range, not %s", at.At("subnet").Node.Describe())
	} else if b.IsInternal(subnet) {
		at.At("subnet").Rejectf("Choose other ranges for pods and services.", "overlaps the addresses of pods or services")
	}
	checkMTU(at, network.MTU)
	valid := subnet.IsValid()
	for key, text := range map[string]string{"start": network.Start, "end": network.End, "gateway": network.Gateway} {
		if key == "gateway" && text == "" && name != primary {
			continue
		}
		if address, err := netip.ParseAddr(text); err != nil || subnet.IsValid() && !subnet.Contains(address) {
			at.At(key).Rejectf("Give an address of the network's subnet.", "must be an address in the subnet, not %s", at.At(key).Node.Describe())
			valid = false
		}
	}
	switch pool := (addressRange{network.Start, network.End}); {
	case !valid:
	case !pool.contains(network.End):
		at.At("end").Rejectf("Swap start and end.", "comes before start")
	case pool.contains(b.Spec.VirtualIP):
		at.At("start").Rejectf("Narrow the range, or move the API's address.", "begins a range that holds cluster_virtual_ip, so a host could be given that")
	case pool.contains(network.Gateway):
		at.At("start").Rejectf("Narrow the range.", "begins a range that holds the gateway, so a host could be given that")
	case subnet.Addr().Is4() && subnet.Bits() < 31 && (pool.contains(subnet.Masked().Addr().String()) || !subnet.Contains(netip.MustParseAddr(network.End).Next())):
		at.At("start").Rejectf("Narrow the range.", "begins a range that holds the first or the last address of its subnet, which no host can have")
	case network.Gateway != "" && network.Gateway == b.Spec.VirtualIP:
		at.At("gateway").Rejectf("Give the API a free address.", "is also cluster_virtual_ip")
	default:
		at.At("start").Claim(cluster.Claim{First: netip.MustParseAddr(network.Start), Last: netip.MustParseAddr(network.End)})
	}
	return subnet
}

// checkOverlaps finds an address that two networks would both hand out.
func checkOverlaps(b *cluster.Build) {
	var ranges []cluster.Claim
	for _, name := range slices.Sorted(maps.Keys(b.Spec.Metal3.Networks)) {
		network := b.Spec.Metal3.Networks[name]
		if (addressRange{network.Start, network.End}).contains(network.Start) {
			ranges = append(ranges, cluster.Claim{Owner: name, First: netip.MustParseAddr(network.Start), Last: netip.MustParseAddr(network.End)})
		}
	}
	for _, clash := range cluster.Clashes(ranges) {
		b.Root().At("capm3", "networks", clash.Claim.Owner, "start").Rejectf("Give each network a range of its own.", "begins a range that overlaps that of the network %s", clash.Other.Owner)
	}
}

// fixedAddresses returns each network's preallocations, by the name of the claim that a host makes.
func fixedAddresses(b *cluster.Build) map[string]map[string]string {
	networks, fixed, holders := b.Spec.Metal3.Networks, map[string]map[string]string{}, map[netip.Addr]string{}
	for _, host := range slices.Sorted(maps.Keys(b.Spec.Hosts)) {
		for name, address := range b.Spec.Hosts[host].Addresses {
			at := b.HostPlace(host).At("ip_preallocations", name)
			network, ok := networks[name]
			parsed, _ := netip.ParseAddr(address) // what is no address is in no range
			switch other, taken := holders[parsed]; {
			case !ok:
				at.Rejectf(values.Suggest(name, slices.Collect(maps.Keys(networks))), "names none of cluster.capm3.networks")
			case !(addressRange{network.Start, network.End}).contains(address):
				at.Rejectf("Choose an address from the network's start to its end, or widen that range.", "is outside the network's range")
			case taken:
				at.Rejectf("Give each host its own.", "is also the address of host %s", other)
			}
			holders[parsed] = host
			if fixed[name] == nil {
				fixed[name] = map[string]string{}
			}
			// The address manager keeps an address from other hosts only if it is spelt as it would spell it.
			fixed[name][host+"-"+poolName(b, name)] = parsed.String()
		}
	}
	return fixed
}
