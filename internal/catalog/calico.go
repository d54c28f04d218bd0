package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

// What Calico's encapsulation adds to a packet, in bytes.
const (
	vxlanOverhead = 50
	// The others add this much to VXLAN's.
	ipv6Overhead      = 20
	wireGuardOverhead = 10
)

// calicoDefault gives the chart value at a path: that of calico_helm_values, or else one that follows from the cluster's machines.
func (c *Catalog) calicoDefault(call *resolve.Call, args []any) (string, error) {
	text, err := oneName("coppice.calico", args)
	if err != nil {
		return "", err
	}
	path := values.ParsePath(text)
	if c.Values.Calico.At(path...) != nil {
		own, err := call.Read(append([]string{"calico_helm_values"}, path...)...)
		if err != nil || own.Absent() {
			return resolve.Unset, err
		}
		return call.Typed(own.Plain()), nil
	}
	switch text {
	case "tolerations":
		return call.Typed(c.networkTolerations()), nil
	case "installation.typhaDeployment.spec.template.spec.tolerations":
		// The operator gives Typha those, if there are any.
		if c.Values.Calico.At("installation", "controlPlaneTolerations").Absent() {
			return call.Typed(c.networkTolerations()), nil
		}
	case "installation.calicoNetwork.mtu":
		if mtu := c.podMTU(call.Scope); mtu > 0 {
			return call.Typed(mtu), nil
		}
	default:
		return "", fmt.Errorf("coppice.calico has no value %s", text)
	}
	return resolve.Unset, nil
}

// networkTolerations let a pod run on any node that has no network yet, and on none that is
// being drained. One that tolerates the cordon can come back there each time it is evicted.
func (c *Catalog) networkTolerations() (tolerations []corev1.Toleration) {
	keys := append(taintKeys(c.Cluster.Spec),
		corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable, "node-role.kubernetes.io/control-plane",
		"node.cloudprovider.kubernetes.io/uninitialized", "node.cluster.x-k8s.io/uninitialized", "CriticalAddonsOnly")
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if key != "" && key != corev1.TaintNodeUnschedulable {
			tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
		}
	}
	return tolerations
}

// taintKeys returns those that the values give any node.
func taintKeys(spec cluster.Spec) (keys []string) {
	registered := func(kubeletArgs map[string]string) {
		for taint := range strings.SplitSeq(kubeletArgs["register-with-taints"], ",") {
			taint, _, _ = strings.Cut(taint, ":")
			key, _, _ := strings.Cut(taint, "=")
			keys = append(keys, key)
		}
	}
	for _, class := range spec.Classes {
		keys = slices.AppendSeq(keys, maps.Keys(class.Taints))
		registered(class.KubeletArgs)
	}
	nodes := []cluster.NodeSpec{spec.NodeSpec, spec.ControlPlane.NodeSpec, spec.WorkerBase.NodeSpec}
	for _, pool := range spec.Workers {
		nodes = append(nodes, pool.NodeSpec)
	}
	for _, n := range nodes {
		keys = slices.AppendSeq(keys, maps.Keys(n.RKE2.Taints))
		for _, t := range n.Kubeadm.NodeRegistration.Taints {
			keys = append(keys, t.Key)
		}
		registered(n.KubeletArgs)
	}
	return keys
}

// podMTU is what fits the nodes' network in every pool on bare metal, or 0 elsewhere.
// Calico's own detection looks at cards, and misses a bond's or a VLAN's smaller MTU.
func (c *Catalog) podMTU(scope resolve.Scope) int64 {
	chosen := func(path ...string) *values.Node {
		return values.Merge(c.Values.Calico.At(path...), c.resolver.In(scope, slices.Concat([]string{"units", scope.Unit, "helmrelease_spec", "values"}, path)...))
	}
	// If the user chooses Calico's address, it may be on any of the networks.
	detection := chosen("installation", "calicoNetwork", "nodeAddressAutodetectionV4")
	anyNetwork := !detection.Absent() && detection.At("kubernetes").Absent()
	var mtus []int64
	for _, o := range c.Cluster.Objects {
		if o.GetKind() == "Metal3DataTemplate" {
			mtus = append(mtus, networkMTUs(release.Map(o.Object, "spec", "networkData"), anyNetwork)...)
		}
	}
	if len(mtus) == 0 {
		return 0
	}
	mtu := slices.Min(mtus) - vxlanOverhead
	if slices.ContainsFunc(c.Cluster.Spec.PodRanges, func(r string) bool { return strings.Contains(r, ":") }) {
		mtu -= ipv6Overhead
	}
	if chosen("defaultFelixConfiguration", "wireguardEnabled").AsText() == "true" || chosen("defaultFelixConfiguration", "wireguardEnabledV6").AsText() == "true" {
		mtu -= wireGuardOverhead
	}
	return mtu
}

// networkMTUs returns the MTU of the interface of the primary network, or of each network, in a data template.
func networkMTUs(data map[string]any, all bool) (mtus []int64) {
	links := slices.Concat(release.Maps(data, "links", "ethernets"), release.Maps(data, "links", "bonds"), release.Maps(data, "links", "vlans"))
	for _, network := range slices.Concat(release.Maps(data, "networks", "ipv4"), release.Maps(data, "networks", "ipv6")) {
		for _, link := range links {
			mtu, _ := link["mtu"].(int64)
			if link["id"] == network["link"] && (all || network["id"] == "primary") {
				mtus = append(mtus, mtu)
			}
		}
	}
	return mtus
}
