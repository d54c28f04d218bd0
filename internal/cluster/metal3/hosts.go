package metal3

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/release"
)

const cleaningOff = "disabled"

var (
	hostKind = schema.GroupVersionKind{Group: "metal3.io", Version: "v1alpha1", Kind: "BareMetalHost"}
	// Ironic would take such a name for a node's ID.
	uuid       = regexp.MustCompile(`^([0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)
	rootDevice = regexp.MustCompile(`^/dev/(disk/by-path/)?[^/]+$`)
)

func addHosts(b *cluster.Build) {
	taken, interfaces := owners{}, interfaceNames(b)
	for _, name := range slices.Sorted(maps.Keys(b.Spec.Hosts)) {
		at, host := b.HostPlace(name), b.Spec.Hosts[name]
		checkHost(at, name, host)
		taken.claim(at.At("bmh_spec", "bmc", "address"), name, "BMC", checkBMC(at.At("bmh_spec"), host.Spec))
		taken.claimCards(at, name, host)

		spec := host.Spec
		if spec.Online != nil && !*spec.Online {
			origin := at
			if b.Values.At("baremetal_hosts", name, "bmh_spec", "online") == nil {
				origin = b.Root().At("baremetal_host_default")
			}
			origin.At("bmh_spec", "online").Warnf("Remove it.", "is ignored: a host is on while it has a machine, and off while it has none")
		}
		// Flux writes this only to create the host. Should it ever write it again, true stops no machine.
		spec.Online = new(true)
		if spec.Cleaning != cleaningOff {
			// A new host has cleaning on by default, and apply turns it off after the first use. Flux must not undo that.
			spec.Cleaning = ""
		}
		spec.BMC.Credentials = credentials(b, at, name, host)
		o := b.Object(hostKind, name, &spec)
		cluster.Describe(o, host.Metadata.Labels, host.Metadata.Annotations)

		annotations := diskAnnotations(b, at, host)
		if spec.Cleaning == cleaningOff {
			annotations[release.NeverCleanAnnotation] = "true"
		}
		for iface, mapping := range host.Mappings {
			if !interfaces[iface] {
				at.At("interface_mappings", iface).Warnf("Check its name.", "is ignored: no pool has it among its network_interfaces")
			}
			if mapping.MAC != "" {
				annotations[release.MACAnnotation(iface)] = strings.ToLower(mapping.MAC)
			}
		}
		// No machine owns a spare host, so only these labels take it along at the pivot.
		cluster.Describe(o, map[string]string{cluster.MoveLabel: "", cluster.MoveLabel + "-hierarchy": ""}, annotations)
		b.Add(o)
	}
}

// owners has the host of each BMC and of each MAC address.
type owners map[string]string

func (o owners) claim(at cluster.Place, host, part, id string) {
	switch other, taken := o[id]; {
	case id == "" || other == host:
	case taken:
		at.Rejectf("Give each host its own.", "is also that of host %s", other)
	default:
		o[id] = host
		at.Claim(cluster.Claim{ID: id, Host: host, Part: part})
	}
}

func (o owners) claimCards(at cluster.Place, name string, host cluster.Host) {
	o.claim(at.At("bmh_spec", "bootMACAddress"), name, "MAC address", strings.ToLower(host.Spec.BootMAC))
	mapped := map[cluster.InterfaceMapping]string{}
	for _, iface := range slices.Sorted(maps.Keys(host.Mappings)) {
		at, card := at.At("interface_mappings", iface), host.Mappings[iface]
		card.MAC = strings.ToLower(card.MAC)
		if other, twice := mapped[card]; twice {
			at.Rejectf("Map each interface to a card of its own.", "is the same card as %s", other)
		}
		mapped[card] = iface
		o.claim(at.At("mac_address"), name, "MAC address", card.MAC)
	}
}

func checkHost(at cluster.Place, name string, host cluster.Host) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > validation.DNS1123LabelMaxLength || uuid.MatchString(name) {
		at.Rejectf("Use lower-case letters, digits, dots and dashes, at most 63, and no UUID.", "cannot name a host")
	}
	host.Metadata.Check(at.At("bmh_metadata"))
	checkHardware(at.At("bmh_metadata", "annotations"), host.Metadata.Annotations)
	spec, s := at.At("bmh_spec"), host.Spec
	spec.At("bootMACAddress").CheckMAC(s.BootMAC)
	spec.At("bmc", "credentialsName").CheckName(s.BMC.Credentials, "Secret")
	spec.At("preprovisioningNetworkDataName").CheckName(s.InspectionNetwork, "Secret")
	spec.At("rootDeviceHints", "minSizeGigabytes").CheckBetween(int64(s.RootDevice.MinSize), 0, math.MaxInt32)
	if device := s.RootDevice.Name; device != "" && !rootDevice.MatchString(device) {
		spec.At("rootDeviceHints", "deviceName").Rejectf("Write /dev/NAME or /dev/disk/by-path/NAME, or use wwn or serialNumber.", "is no name by which Ironic finds a disk")
	} else if disk := diskOf(device); disk != device {
		spec.At("rootDeviceHints", "deviceName").Unworkablef("Write "+disk+".", "is a partition, and Ironic only takes a whole disk")
	}
	if s.BootMode != "" {
		spec.At("bootMode").Choose(s.BootMode, "UEFI", "UEFISecureBoot", "legacy")
	}
	if s.Cleaning != "" {
		spec.At("automatedCleaningMode").Choose(s.Cleaning, "metadata", cleaningOff)
	}
	for iface, mapping := range host.Mappings {
		switch at := at.At("interface_mappings", iface); {
		case !cluster.IsInterfaceName(iface):
			at.Rejectf("Use a key of network_interfaces.", "cannot name an interface")
		case (mapping.MAC == "") == (mapping.Name == ""):
			at.Rejectf("Set one of them.", "needs either mac_address or inspection_name")
		default:
			at.At("mac_address").CheckMAC(mapping.MAC)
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
