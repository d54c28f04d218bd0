package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"coppice.dev/coppice/internal/values"
)

// APIPort is the port of every cluster's API.
const APIPort = 6443

// kube-vip elects its leader through the API server of its own node, by the name kubernetes.
const kubeVIPPod = `apiVersion: v1
kind: Pod
metadata:
  name: kube-vip
  namespace: kube-system
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  hostAliases:
    - {ip: 127.0.0.1, hostnames: [kubernetes]}
  volumes:
    - name: kubeconfig
      hostPath:
        path: %s
        type: File
  containers:
    - name: kube-vip
      image: %q
      args: [manager]
      securityContext:
        capabilities:
          add: [NET_ADMIN, NET_RAW]
      volumeMounts:
        - {name: kubeconfig, mountPath: /etc/kubernetes/admin.conf, readOnly: true}
      env:
`

// UseVirtualIP has a pool's nodes hold the API's address between them, if it is the control plane.
func (b *Build) UseVirtualIP(p *Pool, iface string) {
	if p.IsControlPlane() {
		p.Node.VirtualIP, p.Node.Interface = b.Spec.VirtualIP, iface
		p.Node.SANs = append(p.Node.SANs, b.Spec.VirtualIP)
	}
}

// RequireVirtualIP reports a cluster that has no address for its API.
func (b *Build) RequireVirtualIP() {
	if b.Spec.VirtualIP == "" {
		b.Root().At("cluster_virtual_ip").Rejectf("Set the top-level cluster_virtual_ip to a free address of the nodes' network.", "is missing")
	}
}

// KubeVIP returns the static pod that holds the API's address, if the pool's nodes need one.
func (b *Build) KubeVIP(p *Pool, path, kubeconfig string) []File {
	if p.Node.VirtualIP == "" {
		return nil
	}
	env := map[string]string{
		"address": p.Node.VirtualIP, "port": strconv.Itoa(APIPort), "vip_subnet": "32", "vip_interface": p.Node.Interface,
		"cp_enable": "true", "cp_namespace": "kube-system", "vip_arp": "true", "vip_leaderelection": "true",
		// By default kube-vip drops the address after 3 seconds without the API, which one election in etcd can take.
		"vip_leaseduration": "15", "vip_renewdeadline": "10", "vip_retryperiod": "2",
	}
	if strings.Contains(p.Node.VirtualIP, ":") {
		env["vip_subnet"] = "128"
	}
	if names := b.Spec.PrimaryInterfaces; len(names) == 1 {
		if env["vip_interface"] = names[0]; !IsInterfaceName(names[0]) {
			b.Root().At("cluster_primary_interfaces").Item(0).Rejectf("Write a name such as eth0.", "cannot name an interface")
		}
	} else if len(names) > 1 {
		b.Root().At("cluster_primary_interfaces").Warnf("List one, or none.", "is ignored: kube-vip takes one interface")
	}
	var secret bool
	if bgp := b.Spec.KubeVIP.BGP; bgp != nil && len(b.Values.At("kube_vip", "bgp_lbs").Keys()) > 0 {
		b.checkBGP()
		secret = bgp.Peers.Secret
		maps.Copy(env, map[string]string{
			"vip_arp": "false", "vip_interface": "lo", "bgp_enable": "true", "bgp_as": strconv.FormatInt(bgp.AS, 10),
			"bgp_peers": bgp.Peers.Value, "bgp_routerid": bgp.RouterID, "bgp_routerinterface": bgp.RouterInterface,
			"bgp_sourceif": bgp.SourceInterface, "bgp_sourceip": bgp.SourceIP,
			"vip_subnet": cmp.Or(strings.TrimPrefix(strconv.Itoa(bgp.Prefix), "0"), env["vip_subnet"]),
		})
	}
	image := b.Spec.Images.KubeVIP
	if image.Repository == "" || image.Tag == "" {
		b.Root().At("images", "kube_vip").Rejectf("Set both.", "needs a repository and a tag")
	} else if !IsImage(image.Repository + ":" + image.Tag) {
		b.Root().At("images", "kube_vip").Rejectf("Write the repository as ghcr.io/kube-vip/kube-vip, and the tag as v0.9.1.", "names no container image")
	}
	var pod strings.Builder
	fmt.Fprintf(&pod, kubeVIPPod, kubeconfig, image.Repository+":"+image.Tag)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if env[name] != "" {
			// Kubernetes expands $(NAME) in a variable's value, and reads $$ as $.
			fmt.Fprintf(&pod, "        - {name: %s, value: %q}\n", name, strings.ReplaceAll(env[name], "$", "$$"))
		}
	}
	return []File{{Path: path, Permissions: "0600", Content: values.Text{Value: pod.String(), Secret: secret}}}
}

// bgpPeer is HOST:AS[:PASSWORD[:MULTIHOP[:PORT]]], and then perhaps settings for multiprotocol BGP.
var bgpPeer = regexp.MustCompile(`^(?:\[([^\]]+)\]|([^:/]+)):([0-9]+)(?::[^:/]*(?::(?:true|false|[01])(?::([0-9]+))?)?)?(?:/(?:mpbgp_(?:nexthop|ipv4|ipv6)=[^;]*;?)+)?$`)

// checkBGP judges what kube-vip would only refuse on the node, leaving the API without its address.
func (b *Build) checkBGP() {
	at, bgp := b.Root().At("kube_vip", "bgp_lbs"), b.Spec.KubeVIP.BGP
	if bgp.AS == 0 || bgp.Peers.Value == "" || bgp.RouterID+bgp.RouterInterface == "" {
		at.Rejectf("Set bgp_as, bgp_peers, and bgp_routerid or bgp_routerinterface.", "is incomplete")
	}
	at.At("bgp_as").CheckBetween(bgp.AS, 1, math.MaxUint32)
	if address, err := netip.ParseAddr(b.Spec.VirtualIP); err == nil {
		at.At("vip_cidr").CheckBetween(int64(bgp.Prefix), 1, int64(address.BitLen()))
	}
	for peer := range strings.FieldsFuncSeq(bgp.Peers.Value, func(r rune) bool { return r == ',' }) {
		if !isPeer(peer) {
			at.At("bgp_peers").Rejectf("Write ADDRESS:AS:PASSWORD:MULTIHOP for each, with an IPv6 address in brackets. A password cannot hold , : or /.", "is no list of peers")
		}
	}
	if id, err := netip.ParseAddr(bgp.RouterID); bgp.RouterID != "" && (err != nil || !id.Is4()) {
		at.At("bgp_routerid").Rejectf("Write it as an IPv4 address.", "is no router ID")
	}
	for key, name := range map[string]string{"bgp_routerinterface": bgp.RouterInterface, "bgp_sourceif": bgp.SourceInterface} {
		if name != "" && !IsInterfaceName(name) {
			at.At(key).Rejectf("Write a name such as eth0.", "cannot name an interface")
		}
	}
	if bgp.SourceIP != "" && bgp.SourceInterface != "" {
		at.At("bgp_sourceip").Rejectf("Keep one of them.", "cannot be beside bgp_sourceif")
	} else if bgp.SourceIP != "" {
		at.At("bgp_sourceip").CheckAddress(bgp.SourceIP)
	}
}

func isPeer(text string) bool {
	parts := bgpPeer.FindStringSubmatch(text)
	if parts == nil {
		return false
	}
	number, err := strconv.ParseUint(parts[3], 10, 32)
	return IsAddress(parts[1]+parts[2]) && err == nil && number > 0 && (parts[4] == "" || isPort(parts[4]))
}
