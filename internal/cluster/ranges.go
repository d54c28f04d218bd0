package cluster

import (
	"net/netip"
	"slices"
)

// checkRanges judges the addresses of pods and services.
func (b *Build) checkRanges() {
	const podsKey, servicesKey = "cluster_pods_cidrs", "cluster_services_cidrs"
	pods, services := b.readRanges(b.Root().At(podsKey)), b.readRanges(b.Root().At(servicesKey))
	for i, prefix := range pods {
		// The controller manager gives each Node a /24 or a /64 of it, of which there may be 65536.
		if node := map[bool]int{true: 24, false: 64}[prefix.Addr().Is4()]; prefix.Bits() > node || prefix.Bits() < node-16 {
			b.Root().At(podsKey).Item(i).Unworkablef("Choose a range of another size.", "must be from a /%d to a /%d, since each Node gets a /%[2]d", node-16, node)
		}
	}
	for i, prefix := range services {
		// The API server takes 20 bits at most, and the cluster's DNS has the tenth address.
		if all := prefix.Addr().BitLen(); prefix.Bits() > all-4 || prefix.Bits() < all-20 {
			b.Root().At(servicesKey).Item(i).Unworkablef("Choose a range of another size.", "must be from a /%d to a /%d", all-20, all-4)
		}
	}
	sameFamily := func(a, b netip.Prefix) bool { return a.Addr().Is4() == b.Addr().Is4() }
	if pods != nil && services != nil && !slices.ContainsFunc(pods, func(p netip.Prefix) bool { return sameFamily(p, services[0]) }) {
		b.Root().At(servicesKey).Item(0).Rejectf("Give pods a range of that family too.", "is of a family in which pods have no address, so they could not reach the API")
	}
	if address, err := netip.ParseAddr(b.Spec.VirtualIP); err == nil && b.IsInternal(netip.PrefixFrom(address, address.BitLen())) {
		b.Root().At("cluster_virtual_ip").Rejectf("Choose an address of the nodes' network, and other ranges for pods and services.", "is among the addresses of pods or services")
	}
}

// readRanges returns a list of ranges, or nil if there is a mistake in it.
func (b *Build) readRanges(at Place) []netip.Prefix {
	if at.Node.Absent() || len(at.Node.Items) == 0 {
		at.Rejectf("List at least one range, such as 100.72.0.0/16.", "is empty")
		return nil
	}
	var ranges []netip.Prefix
	for i, item := range at.Node.Items {
		prefix, err := netip.ParsePrefix(item.Text)
		switch at := at.Item(i); {
		case err != nil || prefix.Addr().Is4In6():
			at.Rejectf("Write a range such as 100.72.0.0/16.", "is no address range")
		case prefix != prefix.Masked():
			at.Rejectf("Write the range's first address before the slash.", "has an address from inside its range")
		case b.IsInternal(prefix):
			at.Rejectf("Give pods and services ranges of their own.", "overlaps another of the cluster's ranges")
		case slices.ContainsFunc(ranges, func(other netip.Prefix) bool { return other.Addr().Is4() == prefix.Addr().Is4() }):
			at.Rejectf("Kubernetes takes one IPv4 range and one IPv6 range.", "is a second range of its family")
		default:
			ranges, b.internal = append(ranges, prefix), append(b.internal, prefix)
		}
	}
	if len(ranges) < len(at.Node.Items) {
		return nil
	}
	return ranges
}

// IsInternal reports whether some of the addresses are those of pods or services.
func (b *Build) IsInternal(addresses netip.Prefix) bool {
	return slices.ContainsFunc(b.internal, addresses.Overlaps)
}
