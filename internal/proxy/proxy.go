// Package proxy computes the proxy settings of nodes and controllers.
package proxy

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Cluster is what no_proxy needs to know of the cluster that its consumer runs
// on. A node's no_proxy is computed from its own cluster and from nothing else:
// an entry from any other would change at the pivot, and replace the node.
type Cluster struct {
	// Proxied is set when there is an HTTP or an HTTPS proxy.
	Proxied bool
	// Ranges are the pod and service ranges and the Metal3 subnets.
	Ranges []string
	// Addresses are those of APIs. Each is added unless a range covers it.
	Addresses []string
	// Listed is the user's comma-separated proxies.no_proxy.
	Listed string
	// Additional adds the entries that are true, and removes those that are
	// false wherever they came from.
	Additional map[string]bool
}

// NoProxy returns the cluster's no_proxy: trimmed, without duplicates and
// sorted, so that a cosmetic edit replaces nothing.
func NoProxy(on Cluster) string {
	if !on.Proxied {
		return ""
	}
	entries := map[string]bool{}
	for _, entry := range slices.Concat(on.Ranges, split(on.Listed)) {
		entries[strings.TrimSpace(entry)] = true
	}
	for _, wanted := range []bool{true, false} {
		for key, value := range on.Additional {
			if value == wanted {
				for _, entry := range split(key) {
					entries[entry] = wanted
				}
			}
		}
	}
	maps.DeleteFunc(entries, func(entry string, wanted bool) bool { return !wanted || entry == "" })
	list := slices.Collect(maps.Keys(entries))
	ranges := Ranges(list)
	for _, address := range on.Addresses {
		if wanted, decided := on.Additional[address]; address != "" && (wanted || !decided) && !Covers(ranges, address) {
			list = append(list, address)
		}
	}
	slices.Sort(list)
	return strings.Join(slices.Compact(list), ",")
}

// Ranges returns the entries of a no_proxy that are ranges of addresses.
func Ranges(entries []string) (ranges []netip.Prefix) {
	for _, entry := range entries {
		if entry == "*" {
			return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}
		}
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// Covers reports whether an address is in one of the ranges.
func Covers(ranges []netip.Prefix, address string) bool {
	parsed, _ := netip.ParseAddr(address) // what is no address is in no range
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(parsed) })
}

func split(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }
