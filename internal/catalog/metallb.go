package catalog

import (
	"fmt"
	"maps"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

// sylvaPool is where Sylva puts cluster_virtual_ip, which kube-vip holds here.
const sylvaPool = "lbpool"

// metalLB turns the top-level metallb into MetalLB's resources.
type metalLB struct {
	MetalLB
	catalog   *Catalog
	scope     resolve.Scope
	namespace string
	objects   fields
}

func (c *Catalog) metalLBObjects(call *resolve.Call, args []any) (string, error) {
	namespace, err := oneName("coppice.metallb-objects", args)
	if err != nil {
		return "", err
	}
	m := metalLB{MetalLB: c.Values.MetalLB, catalog: c, scope: call.Scope, namespace: namespace, objects: fields{}}
	m.pools(m.L2.Pools, "l2_lbs")
	m.pools(m.BGP.Pools, "bgp_lbs")
	m.checkOverlaps()
	m.layer2()
	for name, profile := range m.BGP.Options.BFDProfiles {
		path := values.Path{"bgp_lbs", "l3_options", "bfd_profiles", name}
		m.between(path.Child("receiveInterval"), profile.ReceiveInterval, 10, 60000)
		m.between(path.Child("transmitInterval"), profile.TransmitInterval, 10, 60000)
		m.between(path.Child("detectMultiplier"), profile.DetectMultiplier, 2, 255)
		m.add("metallb.io/v1beta1", "BFDProfile", path,
			fields{"receiveInterval": profile.ReceiveInterval, "transmitInterval": profile.TransmitInterval, "detectMultiplier": profile.DetectMultiplier})
	}
	for _, name := range slices.Sorted(maps.Keys(m.BGP.Options.Peers)) {
		m.peer(values.Path{"bgp_lbs", "l3_options", "bgp_peers", name}, m.BGP.Options.Peers[name])
	}
	return call.Typed(m.objects), nil
}

func (m *metalLB) reject(path values.Path, hint, message string) {
	root, full := m.catalog.Value("metallb"), slices.Concat(values.Path{"metallb"}, path)
	if n := root.At(path...); n != nil {
		m.catalog.in.Problems.Reject(n, hint, "%s %s", full, message)
		return
	}
	m.catalog.in.Problems.Errorf(root.Where(path...), hint, "%s %s", full, message)
}

// between refuses a number that is set and outside what MetalLB's schema takes.
func (m *metalLB) between(path values.Path, number, least, most int) {
	if number != 0 && (number < least || number > most) {
		m.reject(path, "Give it a number in that range.", fmt.Sprintf("must be from %d to %d", least, most))
	}
}

func (m *metalLB) checkSelectors(path values.Path, selectors []metav1.LabelSelector) {
	for i := range selectors {
		if _, err := metav1.LabelSelectorAsSelector(&selectors[i]); err != nil {
			m.reject(path.Child("node_selectors").Index(i), "Give it valid labels, and In or NotIn with values, or Exists or DoesNotExist with none.", "is no selector")
		}
	}
}

// checkOverlaps finds addresses that two pools have, which MetalLB refuses, or that a host could be given too.
func (m *metalLB) checkOverlaps() {
	pools := m.catalog.poolClaims()
	claims := slices.Concat(m.catalog.Cluster.Claims, pools)
	for i := range pools {
		c := &claims[len(claims)-len(pools)+i]
		c.Owner = c.Path
	}
	for _, clash := range cluster.Clashes(claims) {
		// pools has reported the API's address.
		if !strings.HasSuffix(clash.Other.Path, "cluster_virtual_ip") {
			m.catalog.in.Problems.Errorf(clash.Claim.Pos, "Give each a range of its own.", "%s overlaps the range at %s", clash.Claim.Path, clash.Other.Path)
		}
	}
}

// poolClaims returns the ranges of MetalLB's pools that are well formed.
func (c *Catalog) poolClaims() []cluster.Claim {
	var claims []cluster.Claim
	for _, section := range []string{"l2_lbs", "bgp_lbs"} {
		pools := c.Value("metallb", section, "address_pools")
		for _, name := range pools.Keys() {
			addresses := pools.At(name, "addresses")
			if addresses == nil {
				continue
			}
			for i, item := range addresses.Items {
				if first, last, ok := addressRange(item.Text); ok {
					path := values.Path{"metallb", section, "address_pools", name, "addresses"}.Index(i)
					claims = append(claims, cluster.Claim{First: first, Last: last, Path: path.String(), Pos: item.Pos})
				}
			}
		}
	}
	return claims
}

// add makes an object named after the last key of its path, without the fields that are empty.
func (m *metalLB) add(apiVersion, kind string, path values.Path, spec fields) {
	name := path[len(path)-1]
	if !isName(name) {
		m.reject(path, "Use lower-case letters, digits and dashes.", "cannot name an object")
	}
	maps.DeleteFunc(spec, func(_ string, v any) bool { return reflect.ValueOf(v).IsZero() })
	m.objects[kind+"/"+name] = fields{"apiVersion": apiVersion, "kind": kind, "metadata": fields{"name": name, "namespace": m.namespace}, "spec": spec}
}

func (m *metalLB) pools(pools map[string]AddressPool, section string) {
	for name, pool := range pools {
		path := values.Path{section, "address_pools", name}
		if m.objects["IPAddressPool/"+name] != nil {
			m.reject(path, "Rename one of them.", "has the name of a pool under l2_lbs")
		} else if len(pool.Addresses) == 0 {
			m.reject(path, "List its addresses.", "is empty")
		}
		for i, addresses := range pool.Addresses {
			if first, last, ok := addressRange(addresses); !ok {
				m.reject(path.Child("addresses").Index(i), "Write 192.0.2.16/28 or 192.0.2.10-192.0.2.20.", "is no range of addresses")
			} else if vip, err := netip.ParseAddr(m.catalog.Values.VirtualIP); err == nil && !vip.Less(first) && !last.Less(vip) {
				m.reject(path.Child("addresses").Index(i), "Leave that address out: it must stay with the control plane.", "holds cluster_virtual_ip")
			}
		}
		m.add("metallb.io/v1beta1", "IPAddressPool", path, fields{"addresses": pool.Addresses})
	}
}

func addressRange(text string) (first, last netip.Addr, ok bool) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		first = prefix.Masked().Addr()
		bytes := first.AsSlice()
		for bit := prefix.Bits(); bit < first.BitLen(); bit++ {
			bytes[bit/8] |= 0x80 >> (bit % 8)
		}
		last, ok = netip.AddrFromSlice(bytes)
		return first, last, ok
	}
	from, to, _ := strings.Cut(text, "-")
	first, _ = netip.ParseAddr(strings.TrimSpace(from)) // what is no address is not valid below
	last, _ = netip.ParseAddr(strings.TrimSpace(to))
	return first, last, first.IsValid() && first.BitLen() == last.BitLen() && !last.Less(first)
}

// advertised returns the pools that path lists, or else all of its section's.
// MetalLB takes an empty list for every pool, so an empty result must not be advertised.
func (m *metalLB) advertised(path values.Path, listed []string, section map[string]AddressPool) (pools []string) {
	if len(listed) == 0 {
		return slices.Sorted(maps.Keys(section))
	}
	for i, name := range listed {
		switch at := path.Child("advertised_pools").Index(i); {
		case m.objects["IPAddressPool/"+name] != nil:
			pools = append(pools, name)
		case name == sylvaPool:
			m.catalog.in.Problems.Warnf(m.catalog.Value("metallb").Where(at...), "", "the pool %s is ignored: kube-vip announces cluster_virtual_ip", name)
		default:
			m.reject(at, values.Suggest(name, slices.Collect(maps.Keys(section))), "names no address pool")
		}
	}
	return pools
}

func (m *metalLB) layer2() {
	advertisements := m.L2.Options.Advertisements
	if len(advertisements) == 0 {
		advertisements = map[string]Advertisement{"default": {}}
	}
	for name, a := range advertisements {
		path := values.Path{"l2_lbs", "l2_options", "advertisements", name}
		m.checkSelectors(path, a.NodeSelectors)
		if pools := m.advertised(path, a.Pools, m.L2.Pools); len(pools) > 0 {
			m.add("metallb.io/v1beta1", "L2Advertisement", path, fields{"ipAddressPools": pools, "interfaces": a.Interfaces, "nodeSelectors": a.NodeSelectors})
		}
	}
}

func (m *metalLB) peer(path values.Path, p BGPPeer) {
	name := path[len(path)-1]
	m.checkSelectors(path, p.NodeSelectors)
	if p.PasswordSecret != "" && !isName(p.PasswordSecret) {
		m.reject(path.Child("passwordSecret"), "Use lower-case letters, digits, dots and dashes.", "cannot name a Secret")
	}
	if !cluster.IsAddress(p.Address) {
		m.reject(path.Child("peer_address"), "Give it the router's address.", "is missing, or is no address")
	}
	for key, number := range map[string]int64{"local_asn": p.LocalASN, "peer_asn": p.PeerASN} {
		if number < 1 || number > math.MaxUint32 {
			m.reject(path.Child(key), "Give it a number such as 64512.", "is missing, or is no AS number")
		}
	}
	if _, ok := m.BGP.Options.BFDProfiles[p.BFDProfile]; !ok && p.BFDProfile != "" {
		m.reject(path.Child("bfd_profile"), values.Suggest(p.BFDProfile, slices.Collect(maps.Keys(m.BGP.Options.BFDProfiles))), "names none of bfd_profiles")
	}
	if p.Password.Value != "" {
		if p.PasswordSecret != "" {
			m.reject(path.Child("passwordSecret"), "Keep one of them.", "cannot be beside password")
		}
		secret := m.catalog.salt().Secret(m.namespace, "bgp-"+name, map[string]string{"password": p.Password.Value})
		secret.Object["type"] = "kubernetes.io/basic-auth"
		p.PasswordSecret = m.catalog.need(m.scope, secret)
	}
	spec := fields{"myASN": p.LocalASN, "peerASN": p.PeerASN, "peerAddress": p.Address, "bfdProfile": p.BFDProfile, "nodeSelectors": p.NodeSelectors}
	if p.PasswordSecret != "" {
		spec["passwordSecret"] = fields{"name": p.PasswordSecret, "namespace": m.namespace}
	}
	m.add("metallb.io/v1beta2", "BGPPeer", path, spec)
	if pools := m.advertised(path, p.Pools, m.BGP.Pools); len(pools) > 0 {
		m.add("metallb.io/v1beta1", "BGPAdvertisement", path, fields{"ipAddressPools": pools, "peers": []string{name}})
	}
	if p.ReceiveRoutes != nil {
		m.receive(path, p)
	}
}

// receive has FRR, which speaks BGP for MetalLB, accept routes from a peer.
func (m *metalLB) receive(path values.Path, p BGPPeer) {
	var allowed struct {
		Mode     string `json:"mode,omitempty"`
		Prefixes []struct {
			Prefix string `json:"prefix"`
			GE     int    `json:"ge,omitempty"`
			LE     int    `json:"le,omitempty"`
		} `json:"prefixes,omitempty"`
	}
	m.catalog.decoder().Decode(slices.Concat(values.Path{"metallb"}, path.Child("receive_routes")), p.ReceiveRoutes, &allowed)
	if modes := []string{"all", "filtered"}; allowed.Mode != "" && !slices.Contains(modes, allowed.Mode) {
		m.reject(path.Child("receive_routes").Child("mode"), values.Suggest(allowed.Mode, modes), "is no way to receive routes")
	}
	for i, route := range allowed.Prefixes {
		at := path.Child("receive_routes").Child("prefixes").Index(i)
		prefix, err := netip.ParsePrefix(route.Prefix)
		if err != nil {
			m.reject(at.Child("prefix"), "Write a range such as 10.0.0.0/8.", "is missing, or is no range of addresses")
			continue
		}
		m.between(at.Child("ge"), route.GE, prefix.Bits(), prefix.Addr().BitLen())
		m.between(at.Child("le"), route.LE, max(prefix.Bits(), route.GE), prefix.Addr().BitLen())
	}
	neighbor := fields{"address": p.Address, "asn": p.PeerASN, "toReceive": fields{"allowed": allowed}}
	if p.PasswordSecret != "" {
		neighbor["passwordSecret"] = fields{"name": p.PasswordSecret, "namespace": m.namespace}
	}
	spec := fields{"bgp": fields{"routers": []fields{{"asn": p.LocalASN, "neighbors": []fields{neighbor}}}}}
	if len(p.NodeSelectors) > 1 {
		m.reject(path.Child("node_selectors"), "Keep one, or make a peer of each.", "can have only one selector beside receive_routes")
	} else if len(p.NodeSelectors) == 1 {
		spec["nodeSelector"] = p.NodeSelectors[0]
	}
	m.add("frrk8s.metallb.io/v1beta1", "FRRConfiguration", path, spec)
}
