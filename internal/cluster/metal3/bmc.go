package metal3

import (
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

// driver is what the Bare Metal Operator's webhook knows of a kind of BMC.
type driver struct {
	// transports may follow its name, after a plus.
	transports           []string
	needsMAC, secureBoot bool
	// optionalMAC is set where operators later than the catalog's can do without one.
	optionalMAC bool
}

var (
	redfish      = driver{transports: []string{"http", "https"}, needsMAC: true, secureBoot: true}
	virtualMedia = driver{transports: redfish.transports, needsMAC: true, secureBoot: true, optionalMAC: true}
	ilo          = driver{transports: []string{"https"}, needsMAC: true, secureBoot: true}

	drivers = map[string]driver{
		"ipmi": {}, "libvirt": {needsMAC: true}, "irmc": {needsMAC: true, secureBoot: true},
		"ilo4": ilo, "ilo4-virtualmedia": ilo, "ilo5": ilo,
		"redfish": redfish, "redfish-uefihttp": redfish, "idrac-redfish": redfish, "ilo5-redfish": redfish,
		"redfish-virtualmedia": virtualMedia, "idrac-virtualmedia": virtualMedia, "ilo5-virtualmedia": virtualMedia,
	}
)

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
	name, transport, hasTransport := strings.Cut(u.Scheme, "+")
	d, known := drivers[name]
	if !known || hasTransport && !slices.Contains(d.transports, transport) {
		at.Rejectf(values.Suggest(u.Scheme, slices.Collect(maps.Keys(drivers))), "starts with %s, which is no driver of Metal3's", u.Scheme)
	}
	if s.BootMode == "UEFISecureBoot" && known && !d.secureBoot {
		spec.At("bootMode").Rejectf("Use UEFI, or reach the BMC with Redfish.", "cannot be UEFISecureBoot with the driver %s", name)
	}
	switch mac, hint := spec.At("bootMACAddress"), "Give the MAC address of the card that the host boots with."; {
	case s.BootMAC != "" || !d.needsMAC:
	case d.optionalMAC:
		mac.Warnf(hint, "is missing, so the operator in the unit metal3 would refuse the host")
	default:
		mac.Rejectf(hint, "is missing, and the driver %s needs it", name)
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
