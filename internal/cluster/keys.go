package cluster

import (
	"slices"
	"strings"

	"coppice.dev/coppice/internal/sylva"
	"coppice.dev/coppice/internal/values"
)

// keyProviders has the providers that a key of the cluster or of a pool is for.
var keyProviders = map[string][]string{
	"capd": {"capd"}, "capo": {"capo"}, "capm3": {"capm3"}, "capv": {"capv"},
	"kubeadm": {"cabpk"}, "rke2": {"cabpr"}, "ck8s": {"cabpck"}, "openshift": {"cabpoa"},
	"baremetal_hosts": {"capm3"}, "baremetal_host_default": {"capm3"}, "enable_longhorn": {"capm3"},
	"cis_profile": {"cabpr"}, "air_gapped": {"cabpr", "cabpck"},
	"network_interfaces": {"capm3", "capo"}, "kube_vip": {"capm3", "capo"}, "images": {"capm3", "capo"},
	"cluster_primary_interfaces": {"capm3", "capo"},
}

// sylvaOnly steer Sylva's own chart and jobs, or add-ons that are units here.
var sylvaOnly = strings.Fields(`capm3_os_image_server_images check_cluster_name cni freeze_first_node_files
	generateUnitTestData helm_extra_ca_certs helm_oci_url helm_versions images metallb metallb_helm_values mgmt_cluster_ip
	prevent_deletion resource_groups sylva-capi-cluster-base sylva-library timeouts unset_cluster_paused`)

// IsForeign reports whether a key of a cluster or of a pool is only for other providers than these.
func IsForeign(key, infrastructure, bootstrap string) bool {
	providers, ok := keyProviders[key]
	return ok && !slices.Contains(providers, infrastructure) && !slices.Contains(providers, bootstrap)
}

func (b *Build) isForeign(key string) bool {
	chosen := b.Values.At("capi_providers")
	return IsForeign(key, chosen.At("infra_provider").AsText(), chosen.At("bootstrap_provider").AsText())
}

// unknownKey deals with a key that Sylva has and coppice lacks. It is an error
// if ignoring it would make other machines than Sylva does, and else a warning.
func (b *Build) unknownKey(path values.Path, n *values.Node) (bool, []string) {
	if !sylva.Knows(path...) {
		return false, sylva.Keys(path[:len(path)-1]...)
	}
	key := path[len(path)-1]
	switch {
	case n.Absent():
	case path[1] == "node_classes" && !asksForAnything(key, n):
		// Sylva's schema wants these keys in every class, even empty.
		b.Root().At(path[1:]...).Warnf("", "is ignored: it asks for nothing by itself")
	case slices.ContainsFunc(path, b.isForeign), slices.Contains(sylvaOnly, path[1]), key == "use_os_image_server_service_urls":
		sylva.Ignore(path, n, b.Problems)
	case key == "os_images":
		b.Problems.Reject(n, "Move it to the top level.", "%s is what Sylva computes, and cannot be set", path)
	default:
		b.Problems.Reject(n, "Remove it, or get its effect with additional_files and additional_commands.",
			"coppice does not implement Sylva's %s, and ignoring it would change the machines", path)
	}
	return true, nil
}

// asksForAnything reports whether a node class's setting would change a machine in Sylva.
func asksForAnything(key string, n *values.Node) bool {
	if key == "kernel_cmdline" {
		hugepages, _ := values.AsBool(n.At("hugepages", "enabled").AsText())
		return hugepages || n.At("extra_options").AsText() != "" || strings.Trim(n.At("reserved_system_cores").AsText(), "0") != ""
	}
	return key != "non_hugepages_minimum_memory_gb" && (n.Kind != values.Map || len(n.Keys()) > 0)
}

// warnOfForeignKeys names what the user set for providers that the cluster does not use.
func (b *Build) warnOfForeignKeys() {
	root := b.Root()
	places := []Place{root, root.At("control_plane"), root.At("machine_deployment_default")}
	for _, name := range root.At("machine_deployments").Node.Keys() {
		places = append(places, root.At("machine_deployments", name))
	}
	for _, place := range places {
		for _, key := range place.Node.Keys() {
			// unknownKey has warned of providers that coppice lacks.
			if b.isForeign(key) && key != "capv" && key != "openshift" && isUsers(place.Node.Fields[key]) {
				place.At(key).Warnf("", "is ignored: it is for %s, which this cluster does not use", strings.Join(keyProviders[key], " or "))
			}
		}
	}
}

// isUsers reports whether any of a value comes from the user's files.
func isUsers(n *values.Node) bool {
	for _, f := range n.Fields {
		if isUsers(f) {
			return true
		}
	}
	return !n.Absent() && n.Kind != values.Map && !n.Pos.BuiltIn()
}

// placeholders are what Sylva's examples hold in place of a real value.
var placeholders = []string{
	"put your password hash here", "put the actual password here", "YOUR KEY HERE",
	"ba:ad:00:c0:ff:e", "//66.66.66.6", "//77.77.77.77",
}

// rejectPlaceholders names each placeholder at or below a place.
func rejectPlaceholders(at Place) {
	if isPlaceholder(at.Node.Text) {
		at.Rejectf("Put the real value in its place.", "is still an example's placeholder")
	}
	for key, f := range at.Node.Fields {
		if hasPlaceholder(f) {
			rejectPlaceholders(at.At(key))
		}
	}
	for i, item := range at.Node.Items {
		if hasPlaceholder(item) {
			rejectPlaceholders(at.Item(i))
		}
	}
}

func isPlaceholder(text string) bool {
	return slices.ContainsFunc(placeholders, func(p string) bool { return strings.Contains(text, p) })
}

// hasPlaceholder spares a cluster without any the making of a place for each value.
func hasPlaceholder(n *values.Node) bool {
	if n == nil {
		return false
	}
	for _, f := range n.Fields {
		if hasPlaceholder(f) {
			return true
		}
	}
	return isPlaceholder(n.Text) || slices.ContainsFunc(n.Items, hasPlaceholder)
}
