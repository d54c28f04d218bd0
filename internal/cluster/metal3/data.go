package metal3

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

type dataSpec struct {
	Cluster  string `json:"clusterName"`
	MetaData struct {
		Names       []entry `json:"objectNames"`
		Annotations []entry `json:"fromAnnotations"`
		Strings     []entry `json:"strings,omitempty"`
	} `json:"metaData"`
	NetworkData struct {
		Links    links `json:"links"`
		Networks struct {
			IPv4 []network `json:"ipv4,omitempty"`
			IPv6 []network `json:"ipv6,omitempty"`
		} `json:"networks"`
		Services struct {
			DNS []string `json:"dns,omitempty"`
		} `json:"services,omitzero"`
	} `json:"networkData"`
}

// entry is a key of a machine's metadata, or a MAC address, and where it comes from.
type entry struct {
	Key        string `json:"key,omitempty"`
	Object     string `json:"object,omitempty"`
	Annotation string `json:"annotation,omitempty"`
	Value      string `json:"value,omitempty"`
}

type network struct {
	ID     string  `json:"id"`
	Link   string  `json:"link"`
	Pool   string  `json:"ipAddressFromIPPool"`
	Routes []route `json:"routes,omitempty"`
}

type route struct {
	Network string `json:"network"`
	Prefix  int    `json:"prefix"`
	Gateway struct {
		Address string `json:"string"`
	} `json:"gateway"`
	Services cluster.RouteServices `json:"services,omitzero"`
}

// dataTemplate returns a Metal3DataTemplate. It cannot be edited, so it is named by its content.
func dataTemplate(b *cluster.Build, p *cluster.Pool, macs map[string]macSource) *unstructured.Unstructured {
	spec := &dataSpec{Cluster: b.Spec.Name}
	for _, key := range []string{"name", "hostname", "local-hostname", "local_hostname"} {
		spec.MetaData.Names = append(spec.MetaData.Names, entry{Key: key, Object: "machine"})
	}
	spec.MetaData.Annotations = diskMetadata()
	if len(b.Spec.Metal3.DNS) > 0 {
		spec.NetworkData.Services.DNS = b.Spec.Metal3.DNS
	}
	var names []string
	spec.NetworkData.Links, names = poolLinks(b, p, macs)

	networks := b.Spec.Metal3.Networks
	for _, name := range slices.Sorted(maps.Keys(p.Spec.Metal3.Networks)) {
		at, attachment := p.Origin("capm3", "networks", name), p.Spec.Metal3.Networks[name]
		shared, ok := networks[name]
		switch iface := p.Origin("capm3", "networks", name, "interface"); {
		case !ok:
			at.Rejectf(values.Suggest(name, slices.Collect(maps.Keys(networks))), "names none of cluster.capm3.networks")
		case attachment.Interface == "" && name != primary:
			// The pool is not on this network.
			continue
		case attachment.Interface == "":
			p.Place.At("capm3", "networks", name, "interface").Rejectf("Name one of the pool's network_interfaces, here or for the whole cluster.", "is missing")
		case len(names) > 0 && !slices.Contains(names, attachment.Interface):
			iface.Rejectf(values.Suggest(attachment.Interface, names), "names none of the network_interfaces of pool %s", p.Name)
		case slices.ContainsFunc(spec.NetworkData.Links.Bonds, func(bond link) bool { return slices.Contains(bond.Members, attachment.Interface) }):
			iface.Rejectf("Name the bond.", "names a member of a bond, which can have no address")
		}
		subnet, _ := netip.ParsePrefix(shared.Subnet) // checkNetwork reports it
		n := network{ID: name, Link: attachment.Interface, Pool: poolName(b, name), Routes: routes(at, attachment.Routes, subnet)}
		if name == primary {
			gateway := route{Network: map[bool]string{false: "0.0.0.0", true: "::"}[subnet.Addr().Is6()]}
			gateway.Gateway.Address = shared.Gateway
			n.Routes = append([]route{gateway}, n.Routes...)
		}
		if subnet.Addr().Is6() {
			spec.NetworkData.Networks.IPv6 = append(spec.NetworkData.Networks.IPv6, n)
		} else {
			spec.NetworkData.Networks.IPv4 = append(spec.NetworkData.Networks.IPv4, n)
		}
		// A host takes its netmask from the IPPool once. With this, a new one replaces the machines that have the old.
		spec.MetaData.Strings = append(spec.MetaData.Strings, entry{Key: name + "_subnet", Value: subnet.Masked().String()})
	}

	o := b.PoolObject(p, kind("Metal3DataTemplate"), spec)
	o.SetName(o.GetName() + "-" + release.Hash(o.Object["spec"]))
	return o
}

func routes(at cluster.Place, wanted []cluster.Route, subnet netip.Prefix) []route {
	var list []route
	for i, r := range wanted {
		for key, text := range map[string]string{"network": r.Network, "gateway": r.Gateway} {
			if !inFamily(text, subnet) {
				at.At("routes").Item(i).At(key).Rejectf("Write an address of the network's family, without a prefix length.", "is no IP address of this network")
			}
		}
		services := at.At("routes").Item(i).At("services")
		services.At("dnsFromIPPool").CheckName(r.Services.DNSPool, "pool of addresses")
		for n, server := range r.Services.DNS {
			if !inFamily(server, subnet) {
				services.At("dns").Item(n).Rejectf("Write an address of the network's family.", "is no IP address of this network")
			}
		}
		if prefix := at.At("routes").Item(i).At("prefix"); prefix.Node.Absent() || r.Prefix < 0 || subnet.IsValid() && r.Prefix > subnet.Addr().BitLen() {
			prefix.Rejectf("Give a length such as 24.", "is no prefix length")
		} else if to, err := netip.ParsePrefix(fmt.Sprint(r.Network, "/", r.Prefix)); err == nil && to != to.Masked() {
			at.At("routes").Item(i).At("network").Rejectf("Write "+to.Masked().Addr().String()+".", "is not the first address of its range, so Linux would refuse the route")
		}
		next := route{Network: r.Network, Prefix: r.Prefix, Services: r.Services}
		next.Gateway.Address = r.Gateway
		list = append(list, next)
	}
	return list
}

func inFamily(address string, subnet netip.Prefix) bool {
	return cluster.IsAddress(address) && (!subnet.IsValid() || netip.MustParseAddr(address).Is4() == subnet.Addr().Is4())
}
