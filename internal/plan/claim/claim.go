// Package claim finds the servers and addresses that two clusters would share.
package claim

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// Claim is something that only one cluster can have: a BMC, a network card, addresses, or a name at a provider.
type Claim struct {
	// first and last bound it, and are the same however it is spelt. Two claims clash if these ranges meet.
	first, last string
	// namespace and cluster say whose it is. cluster may be empty.
	namespace, cluster string
	// what names it in a message. host is set for a part of a server.
	what, host string
	// value is the path of the value to blame.
	value []string
	// anywhere is set if it clashes even between separate networks.
	anywhere bool
	// stray is set for a live host that no release describes. It is not that of the cluster in its namespace.
	stray bool
}

func (c Claim) sameOwner(other *Claim) bool {
	return c.namespace == other.namespace && c.stray == other.stray
}

// Of returns what the objects of a cluster's units claim.
func Of(namespace, cluster string, units []plan.Content) (claims []Claim) {
	for _, u := range units {
		for _, o := range u.Objects {
			claims = append(claims, objectClaims(namespace, cluster, o)...)
		}
	}
	return claims
}

// Union returns some claims, and those of another reading of the same cluster that they lack.
func Union(claims, more []Claim) []Claim {
	return slices.Concat(claims, slices.DeleteFunc(more, func(c Claim) bool {
		return slices.ContainsFunc(claims, func(known Claim) bool { return known.first == c.first && known.last == c.last })
	}))
}

// OfLive is Of for an object that was read from a cluster.
func OfLive(cluster string, o *unstructured.Unstructured) []Claim {
	claims := objectClaims(o.GetNamespace(), cluster, o)
	for i := range claims {
		claims[i].stray = claims[i].host != "" && !release.AppliedBy(o, release.ClusterUnit)
	}
	return claims
}

// Shared says, in words, which of one cluster's hosts have the same BMC or card.
func Shared(hosts map[string]*unstructured.Unstructured) (pairs []string) {
	var claims []Claim
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		claims = append(claims, hostClaims(hosts[name])...)
	}
	slices.SortStableFunc(claims, func(a, b Claim) int { return strings.Compare(a.first, b.first) })
	var widest Claim
	for _, c := range claims {
		if c.first <= widest.last && c.host != widest.host {
			pairs = append(pairs, fmt.Sprintf("the hosts %s and %s have the same %s", widest.host, c.host, c.what))
		}
		if c.last > widest.last {
			widest = c
		}
	}
	return pairs
}

func objectClaims(namespace, cluster string, o *unstructured.Unstructured) []Claim {
	var claims []Claim
	text := func(path ...string) string { return release.Text(o.Object, path...) }
	endpoint := text("spec", "controlPlaneEndpoint", "host")
	switch o.GetKind() {
	case "BareMetalHost":
		claims = hostClaims(o)
	case "Metal3Cluster":
		claims = addressClaim(endpoint, endpoint, "the address "+endpoint, "cluster_virtual_ip")
	case "IPPool":
		for _, pool := range release.Maps(o.Object, "spec", "pools") {
			start, end := release.Text(pool, "start"), release.Text(pool, "end")
			claims = append(claims, addressClaim(start, end, "the range "+start+" to "+end, "cluster", "capm3", "networks")...)
		}
	case "OpenStackCluster":
		// The resource controller adopts by name, and the names hash the network and this address.
		if network, address := text("spec", "network", "id"), text("spec", "apiServerFixedIP"); network != "" && address != "" {
			id := "port " + strings.ToLower(network) + " " + hostKey(address)
			claims = []Claim{{first: id, last: id, what: "the port of " + address + " in the network " + network, value: []string{"cluster_virtual_ip"}, anywhere: true}}
		}
		claims = append(claims, addressClaim(endpoint, endpoint, "the address "+endpoint, "cluster_virtual_ip")...)
	case "DevCluster", "DockerCluster":
		// The provider finds a cluster's containers by its name alone.
		id := "containers " + o.GetName()
		claims = []Claim{{first: id, last: id, what: "the Docker name " + o.GetName(), value: []string{"cluster", "name"}, anywhere: true}}
	}
	for i := range claims {
		claims[i].namespace, claims[i].cluster = namespace, cluster
	}
	return claims
}

func addressClaim(first, last, what string, value ...string) []Claim {
	if first == "" || last == "" {
		return nil
	}
	return []Claim{{first: hostKey(first), last: hostKey(last), what: what, value: value}}
}

// hostKey spells an address so that texts sort as addresses do, and a name in one way.
func hostKey(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return fmt.Sprintf("ip %x", ip.As16())
	}
	return "name " + strings.TrimSuffix(strings.ToLower(host), ".")
}

func hostClaims(host *unstructured.Unstructured) (claims []Claim) {
	add := func(first, last, part string) {
		name := host.GetName()
		claims = append(claims, Claim{first: first, last: last, what: part, host: name, value: []string{"cluster", "baremetal_hosts", name}})
	}
	if first, last := BMCRange(release.Text(host.Object, "spec", "bmc", "address")); first != "" {
		add(first, last, "BMC")
	}
	cards, annotations := []string{release.Text(host.Object, "spec", "bootMACAddress")}, host.GetAnnotations()
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if strings.HasPrefix(key, "mac.coppice.dev/") {
			cards = append(cards, annotations[key])
		}
	}
	for _, nic := range release.Maps(host.Object, "status", "hardware", "nics") {
		cards = append(cards, release.Text(nic, "mac"))
	}
	for _, card := range cards {
		if mac, err := net.ParseMAC(card); err == nil {
			add("mac "+mac.String(), "mac "+mac.String(), "MAC address")
		}
	}
	return claims
}

// BMCRange identifies the server behind a BMC's address, whichever driver reaches it. One BMC
// may have several systems. An address that names none, as IPMI's, may mean any of them.
func BMCRange(address string) (first, last string) {
	if !strings.Contains(address, "://") {
		address = "ipmi://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return "", ""
	}
	port := strings.TrimLeft(u.Port(), "0")
	if slices.Contains([]string{"80", "443", "623"}, port) {
		port = ""
	}
	bmc, system := "bmc "+hostKey(u.Hostname())+" "+port+" ", path.Clean("/"+strings.ToLower(u.Path))
	if slices.Contains([]string{"/", "/redfish", "/redfish/v1", "/redfish/v1/systems"}, system) {
		return bmc, bmc + "\xff"
	}
	return bmc + system, bmc + system
}
