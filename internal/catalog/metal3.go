package catalog

import (
	"cmp"
	"slices"

	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

// ironicAddress is where hosts reach the Ironic that a scope's unit runs: on
// the bootstrap machine until the pivot, and at the cluster's address after.
func (c *Catalog) ironicAddress(call *resolve.Call, _ []any) (string, error) {
	if call.Scope.OnKind {
		// Only a real bootstrap needs one, and asks for it.
		return cmp.Or(c.Values.Metal3.ExternalBootstrapIP, c.Values.Metal3.BootstrapIP), nil
	}
	// The other providers ask for the address themselves.
	if c.Values.ExternalIP == "" && c.Value("cluster", "capi_providers", "infra_provider").AsText() == "capd" {
		return "", &values.Problem{Pos: c.in.Home, Message: "the unit metal3 needs cluster_virtual_ip", Hint: "Set it to an address at which hosts reach this cluster's nodes."}
	}
	return c.Values.ExternalIP, nil
}

// lacksPXE reports whether the management cluster runs the unit metal3 with PXE off, as its chart comes.
func (c *Catalog) lacksPXE() bool {
	if c.in.Workload {
		return c.in.Values.At(inheritedKey, "lacks_pxe") != nil
	}
	return c.isEnabled("metal3") && c.Value("units", "metal3", "helmrelease_spec", "values", "global", "enable_pxe_boot").AsText() != "true"
}

// hasLonghornDisks reports whether a host names disks for Longhorn. It reads
// nothing else of the hosts, whose credentials would make the answer a secret.
func (c *Catalog) hasLonghornDisks(call *resolve.Call, _ []any) (string, error) {
	hosts := []values.Path{{"cluster", "baremetal_host_default"}}
	for _, name := range c.resolver.Shallow("cluster", "baremetal_hosts").Keys() {
		hosts = append(hosts, values.Path{"cluster", "baremetal_hosts", name})
	}
	return call.Typed(slices.ContainsFunc(hosts, func(host values.Path) bool {
		return c.Value(host.Child("longhorn_disk_config")...).At("0") != nil
	})), nil
}
