package openstack

import (
	"net/netip"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/release"
)

type rule struct {
	Name      string `json:"name"`
	Direction string `json:"direction"`
	EtherType string `json:"etherType"`
	Protocol  string `json:"protocol,omitempty"`
	From      int    `json:"portRangeMin,omitempty"`
	To        int    `json:"portRangeMax,omitempty"`
	Source    string `json:"remoteIPPrefix,omitempty"`
}

// rules open what the provider does not: it opens the API, and the node ports to
// the nodes' subnet. It deletes from its groups every rule that is not asked for.
func rules(b *cluster.Build) []rule {
	at, s := b.Root().At("capo"), b.Spec.OpenStack
	family, single, anywhere := "IPv4", "/32", "0.0.0.0/0"
	if strings.Contains(b.Spec.VirtualIP, ":") {
		family, single, anywhere = "IPv6", "/128", "::/0"
	}
	web := s.WebSources
	if web == nil {
		web = []string{anywhere}
	}
	ssh, http := sources(at.At("ssh_allowed_cidrs"), s.SSHSources), sources(at.At("http_allowed_cidrs"), web)
	// The virtual address is a member of neither group.
	own := rule{Name: "virtual-ip", Direction: "ingress", EtherType: family, Source: b.Spec.VirtualIP + single}
	return slices.Concat([]rule{own}, open("ssh", 22, ssh, family), open("http", 80, http, family), open("https", 443, http, family))
}

// sources returns a list of ranges in order, so that sorting it otherwise changes nothing.
func sources(at cluster.Place, texts []string) (ranges []netip.Prefix) {
	for i, text := range texts {
		switch prefix, err := netip.ParsePrefix(text); {
		case err != nil:
			at.Item(i).Rejectf("Write 192.0.2.0/24, or 192.0.2.7/32 for one address.", "is no range of addresses")
		case prefix != prefix.Masked():
			at.Item(i).Rejectf("Write "+prefix.Masked().String()+" for the whole range, or "+netip.PrefixFrom(prefix.Addr(), prefix.Addr().BitLen()).String()+" for that address alone.",
				"is not the first address of its range")
		default:
			ranges = append(ranges, prefix)
		}
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return slices.Compact(ranges)
}

// open returns the rules that open a TCP port to some ranges. family is the cluster's.
func open(name string, port int, ranges []netip.Prefix, family string) (list []rule) {
	for _, r := range ranges {
		next := rule{Name: name, Direction: "ingress", EtherType: "IPv4", Protocol: "tcp", From: port, To: port}
		if r.Addr().Is6() {
			next.EtherType = "IPv6"
		}
		// Neutron takes a rule for every address to be the same as one without a range.
		if r.Bits() > 0 {
			next.Source = r.String()
		}
		// The provider's schema wants a name of its own for each rule.
		if next.Source != "" || next.EtherType != family {
			next.Name += "-" + release.Hash(r.String())
		}
		list = append(list, next)
	}
	return list
}
