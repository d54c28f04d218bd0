package metal3

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

var (
	macAddress = regexp.MustCompile(`^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$`)
	hostKind   = schema.GroupVersionKind{Group: "metal3.io", Version: "v1alpha1", Kind: "BareMetalHost"}
)

// macAnnotation on a host holds the MAC address of one of network_interfaces.
func macAnnotation(name string) string { return "mac.coppice.dev/" + name }

func addHosts(b *cluster.Build) {
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(b.Spec.Hosts)) {
		at, host := b.HostPlace(name), b.Spec.Hosts[name]
		checkHost(at, name, host)
		for key, id := range map[string]string{"bootMACAddress": strings.ToLower(host.Spec.BootMAC), "bmc": host.Spec.BMC.Address} {
			if other, taken := owners[id]; taken && id != "" {
				at.At("bmh_spec", key).Rejectf("Give each host its own.", "is also that of host %s", other)
			}
			owners[id] = name
		}

		spec := host.Spec
		if spec.Online != nil && !*spec.Online {
			origin := at
			if b.Values.At("baremetal_hosts", name, "bmh_spec", "online") == nil {
				origin = b.Root().At("baremetal_host_default")
			}
			origin.At("bmh_spec", "online").Warnf("Remove it.", "is ignored: Flux would switch the host off again once it is in use")
		}
		spec.Online = new(true)
		spec.BMC.Credentials = credentials(b, at, name, host)
		o := b.Object(hostKind, name, &spec)
		cluster.Describe(o, host.Metadata.Labels, host.Metadata.Annotations)

		annotations := diskAnnotations(b, at, host.Disks)
		for iface, mapping := range host.Mappings {
			if !hasInterface(b, iface) {
				at.At("interface_mappings", iface).Warnf("Check its name.", "is ignored: no pool has it among its network_interfaces")
			}
			if mapping.MAC != "" {
				annotations[macAnnotation(iface)] = strings.ToLower(mapping.MAC)
			}
		}
		// No machine owns a spare host, so only these labels take it along at the pivot.
		cluster.Describe(o, map[string]string{cluster.MoveLabel: "", cluster.MoveLabel + "-hierarchy": ""}, annotations)
		b.Add(o)
	}
}

func hasInterface(b *cluster.Build, name string) bool {
	pools := []*values.Node{b.Values.At("control_plane"), b.Values.At("machine_deployment_default")}
	for key := range b.Spec.Workers {
		pools = append(pools, b.Values.At("machine_deployments", key))
	}
	return slices.ContainsFunc(pools, func(pool *values.Node) bool { return !pool.At("network_interfaces", name).Absent() })
}

func checkHost(at cluster.Place, name string, host cluster.Host) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > validation.DNS1123LabelMaxLength {
		at.Rejectf("Use lower-case letters, digits, dots and dashes, at most 63.", "cannot name a host")
	}
	host.Metadata.Check(at.At("bmh_metadata"))
	spec, s := at.At("bmh_spec"), host.Spec
	if s.BMC.Address == "" {
		spec.At("bmc", "address").Rejectf("Give the address of the host's BMC. If the host is only in secrets.yaml, check its name there.", "is missing")
	} else if strings.ContainsAny(s.BMC.Address, " \t\n") {
		spec.At("bmc", "address").Rejectf("Write it as redfish-virtualmedia://HOST/redfish/v1/Systems/1.", "is no address of a BMC")
	}
	if s.BootMAC != "" && !macAddress.MatchString(s.BootMAC) {
		spec.At("bootMACAddress").Rejectf("Write it as 52:54:00:12:34:56.", "is no MAC address")
	}
	if s.BootMode != "" {
		spec.At("bootMode").Choose(s.BootMode, "UEFI", "UEFISecureBoot", "legacy")
	}
	if s.Cleaning != "" {
		spec.At("automatedCleaningMode").Choose(s.Cleaning, "metadata", "disabled")
	}
	for iface, mapping := range host.Mappings {
		switch at := at.At("interface_mappings", iface); {
		case !isInterfaceName(iface):
			at.Rejectf("Use a key of network_interfaces.", "cannot name an interface")
		case (mapping.MAC == "") == (mapping.Name == ""):
			at.Rejectf("Set one of them.", "needs either mac_address or inspection_name")
		case mapping.MAC != "" && !macAddress.MatchString(mapping.MAC):
			at.At("mac_address").Rejectf("Write it as 52:54:00:12:34:56.", "is no MAC address")
		}
	}
}

// credentials returns the name of the Secret with the account of a host's BMC.
func credentials(b *cluster.Build, at cluster.Place, name string, host cluster.Host) string {
	if own := host.Spec.BMC.Credentials; own != "" {
		return own
	}
	data := map[string]string{"username": host.Credentials.Username.Value, "password": host.Credentials.Password.Value}
	for key, value := range data {
		if value == "" {
			at.At("credentials", key).Rejectf("Set it in secrets.yaml, for this host or under cluster.baremetal_host_default.", "is missing")
		}
	}
	return b.StableSecret(name+"-bmc", data)
}
