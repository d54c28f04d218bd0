package metal3

import (
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

// driver is what the Bare Metal Operator knows of a kind of BMC.
type driver struct {
	// transports may follow its name, after a plus.
	transports           []string
	needsPXE, secureBoot bool
}

var (
	redfish = driver{transports: []string{"http", "https"}, needsPXE: true, secureBoot: true}
	// withoutPXE boots from virtual media, or over HTTP.
	withoutPXE = driver{transports: redfish.transports, secureBoot: true}
	ilo        = driver{transports: []string{"https"}, needsPXE: true, secureBoot: true}

	drivers = map[string]driver{
		"ipmi": {needsPXE: true}, "libvirt": {needsPXE: true}, "irmc": {needsPXE: true, secureBoot: true},
		"ilo4": ilo, "ilo5": ilo, "ilo4-virtualmedia": {transports: ilo.transports, secureBoot: true},
		"redfish": redfish, "idrac-redfish": redfish, "ilo5-redfish": redfish,
		"redfish-uefihttp": withoutPXE, "redfish-virtualmedia": withoutPXE, "idrac-virtualmedia": withoutPXE, "ilo5-virtualmedia": withoutPXE,
	}
)

// isBMCHost is stricter than other hosts' rule: the operator takes no underscore, no final dot and no zone.
func isBMCHost(host string) bool {
	return net.ParseIP(host) != nil || !slices.ContainsFunc(strings.Split(strings.ToLower(host), "."), func(label string) bool {
		return len(validation.IsDNS1123Label(label)) > 0
	})
}

// checkBMC judges a host's BMC as the operator's webhook does. It returns
// what identifies the server whichever driver reaches it, or nothing.
func checkBMC(spec cluster.Place, s cluster.HostSpec) string {
	at, address := spec.At("bmc", "address"), s.BMC.Address
	if address == "" {
		at.Rejectf("Give the address of the host's BMC. If the host is only in secrets.yaml, check its name there.", "is missing")
		return ""
	}
	if !strings.Contains(address, "://") {
		address = "ipmi://" + address
	}
	u, err := url.Parse(address)
	if err != nil || !cluster.IsURL(address, u.Scheme) || !cluster.IsHost(u.Hostname()) {
		at.Rejectf("Write it as redfish-virtualmedia://HOST/redfish/v1/Systems/1.", "is no address of a BMC")
		return ""
	}
	if !isBMCHost(u.Hostname()) {
		at.Unworkablef("Write an IP address, or a name of letters, digits and dashes with no dot at its end.", "has a host name that the operator refuses")
	}
	name, transport, hasTransport := strings.Cut(u.Scheme, "+")
	d, known := drivers[name]
	if !known || hasTransport && !slices.Contains(d.transports, transport) {
		at.Rejectf(values.Suggest(u.Scheme, slices.Collect(maps.Keys(drivers))), "starts with %s, which is no driver of Metal3's", u.Scheme)
	}
	if s.BootMode == "UEFISecureBoot" && known && !d.secureBoot {
		spec.At("bootMode").Rejectf("Use UEFI, or reach the BMC with Redfish.", "cannot be UEFISecureBoot with the driver %s", name)
	}
	if s.BootMAC == "" {
		// The webhook lets ipmi do without, but the operator then takes any other host's port for this one's.
		spec.At("bootMACAddress").Unworkablef("Give the MAC address of the card that the host boots with.", "is missing, and the driver %s needs it", name)
	}

	host := strings.ToLower(u.Hostname())
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.String()
	}
	port := u.Port()
	if slices.Contains([]string{"80", "443", "623"}, port) {
		port = ""
	}
	return "bmc " + host + " " + port + " " + strings.TrimRight(u.Path, "/") + "?" + u.RawQuery
}

// checkBoot refuses a host that Ironic cannot boot, once a pool counts on it.
func checkBoot(b *cluster.Build, host string) {
	scheme, _, hasScheme := strings.Cut(b.Spec.Hosts[host].Spec.BMC.Address, "://")
	if !hasScheme {
		scheme = "ipmi"
	}
	name, _, _ := strings.Cut(strings.ToLower(scheme), "+")
	if b.LacksPXE && drivers[name].needsPXE && b.Spec.Hosts[host].Spec.BMC.Address != "" {
		b.HostPlace(host).At("bmh_spec", "bmc", "address").Unworkablef(
			"Use a driver such as redfish-virtualmedia, or set up PXE: units.metal3.helmrelease_spec.values.global.enable_pxe_boot, on the management cluster.",
			"has the driver %s, which boots hosts with PXE, and PXE is off in the unit metal3", name)
	}
}
