package render

import (
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/catalog"
	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/sylva"
	"coppice.dev/coppice/internal/values"
)

// request is a value of Sylva's that the built-in catalog ignores, and that must not be ignored
// unnoticed: it asks for a protection, or for something in whose place the cluster gets another.
type request struct {
	path string
	// instead says what the cluster gets.
	instead string
	// asks reports whether the value asks for anything. Without it, all that is not empty or switched off does.
	asks func(*values.Node) bool
}

// when makes a request depend on one key inside its value.
func when(key string) func(*values.Node) bool {
	return func(n *values.Node) bool { return isSet(n.At(key)) }
}

var requests = []request{
	{path: "backup", instead: "nothing is backed up", asks: when("store")},
	{path: "audit_log", instead: "this turns on no audit log. For the API server's, set cluster.audit_policies"},
	{path: "cis_benchmark_scan_profile", instead: "no CIS scan runs"},
	{path: "external_certificates", instead: "these certificates are not used. For the image server's, set os_image_server.tls_secret"},
	{path: "security.firewall", instead: "there is no firewall", asks: when("enabled")},
	{path: "security.calico_wireguard_enabled", instead: "traffic between pods is not encrypted"},
	{path: "security.neuvector_scanning_enabled", instead: "nothing is scanned"},
	{path: "security.upstream_images_signature", instead: "the signatures of container images are not verified", asks: when("verify")},
	{path: "security.external_x509_issuer", instead: "no certificate comes from that issuer"},
	{path: "security.sbom_operator", instead: "no SBOM is made"},
	{path: "security.oci_artifacts", instead: "the signatures of units' artifacts are not verified", asks: func(n *values.Node) bool {
		skip := n.At("skip_signing_check")
		return !isSet(skip) && (!skip.Absent() || isSet(n))
	}},
	{path: "default_storage_class", instead: "volumes get the default class of the storage unit that is enabled"},
	{path: "ceph", instead: "no volume is on Ceph"},
	{path: "sriov", instead: "no virtual function is set up"},
	{path: "cluster.prevent_deletion", instead: "this keeps nothing from being deleted. To get that, list the cluster under locked in coppice.yaml"},
	{path: "cluster.cni.default_provider", instead: "the network is that of the unit calico", asks: func(n *values.Node) bool { return isSet(n) && n.Text != "calico" }},
	{path: "cluster.cni.calico", instead: "Calico does not get these settings. Move them to calico_helm_values"},
	{path: "cluster.metallb", instead: "MetalLB does not get these settings. Move them to the top-level metallb"},
	{path: "cluster.metallb_helm_values", instead: "MetalLB does not get these settings. Move them to the top-level metallb_helm_values"},
	{path: "cluster.helm_versions", instead: "the charts have the versions of their units. Set units.NAME.version"},
	{path: "cluster.helm_oci_url", instead: "the charts come from the sources of their units. Set units.NAME.helm_repo_url"},
}

// providerRequests are those that only some providers meet.
var providerRequests = []request{
	{path: "cluster.cis_profile", instead: "the nodes are not hardened: only RKE2 has this profile"},
	{path: "cluster.air_gapped", instead: "nodes pull what their image lacks: kubeadm has no such mode"},
}

// protectiveUnits start the names of Sylva's units that protect a cluster, or that hold its data.
var protectiveUnits = strings.Fields(`backup- firewall- neuvector trivy- cis-operator sbom- kyverno-polic kyverno-metal3-policies
	kyverno-update-namespace-and-psa validating-admission-policies openshift-security- rke2-helmchart-prevent-uninstall
	ceph-csi- nfs-ganesha vsphere-csi- single-replica-storageclass two-replicas-storageclass`)

// isSet reports whether the user has written anything in a value that is not empty, zero or switched off.
func isSet(n *values.Node) bool {
	switch {
	case n.Absent():
		return false
	case n.Kind == values.List:
		return slices.ContainsFunc(n.Items, isSet)
	case n.Kind == values.Map:
		if enabled := n.At("enabled"); !enabled.Absent() {
			return isSet(enabled)
		}
		return slices.ContainsFunc(n.Keys(), func(key string) bool { return isSet(n.Fields[key]) })
	}
	on, isSwitch := values.AsBool(n.Value)
	return !n.Pos.BuiltIn() && (on || !isSwitch && n.Text != "0")
}

// checkRequests refuses what the cluster asks for and will not get, unless coppice.yaml accepts that.
func (c *Cluster) checkRequests(units *catalog.Catalog, problems *values.Problems) {
	all := slices.Clone(requests)
	for _, r := range providerRequests {
		if cluster.IsForeign(strings.TrimPrefix(r.path, "cluster."), c.Providers.Infrastructure, c.Providers.Bootstrap) {
			all = append(all, r)
		}
	}
	if c.Providers.Bootstrap == "cabpck" {
		all = append(all, request{
			path: "cluster.control_plane.rolloutStrategy.type", instead: "the control plane is replaced at once: Canonical Kubernetes only has rolling updates",
			asks: func(n *values.Node) bool { return isSet(n) && n.Text != "RollingUpdate" },
		})
	}
	for _, r := range all {
		path := values.ParsePath(r.path)
		// What the user has not written needs no resolving.
		if c.Values.At(path[0]) == nil {
			continue
		}
		n, asks := units.Value(path...), r.asks
		if asks == nil {
			asks = isSet
		}
		if asks(n) {
			c.refuse(path, n.Pos, r.instead, problems)
		}
	}
	c.checkUnitRequests(units, problems)
}

func (c *Cluster) checkUnitRequests(units *catalog.Catalog, problems *values.Problems) {
	written := c.Values.At("units")
	for _, name := range written.Keys() {
		protects := slices.ContainsFunc(protectiveUnits, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if _, installed := c.Release.Unit(name); installed || !protects || !sylva.Knows("units", name) {
			continue
		}
		if isSet(units.Value("units", name, "enabled")) {
			c.refuse(values.Path{"units", name}, written.Fields[name].Pos, "it is not installed: the built-in catalog does not have it", problems)
		}
	}
}

func (c *Cluster) refuse(path values.Path, at values.Position, instead string, problems *values.Problems) {
	name := path.String()
	for depth := range path {
		problems.Withdraw(path[:depth+1])
	}
	accepted := c.site.Settings.AcceptIgnored
	if slices.ContainsFunc(accepted, func(a string) bool { return a == name || strings.HasPrefix(name, a+".") }) {
		return
	}
	hint := fmt.Sprintf("Remove it. Or, to go on without it, write in coppice.yaml: accept_ignored: [%s]", strings.Join(append(slices.Clone(accepted), name), ", "))
	problems.Add(&values.Problem{Pos: at, Path: path, Code: values.Unworkable, Hint: hint, Message: fmt.Sprintf("%s is ignored, so %s", name, instead)})
}
