package cluster

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	macAddress    = regexp.MustCompile(`^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$`)
	interfaceName = regexp.MustCompile(`^[a-zA-Z]([a-zA-Z0-9._-]{0,13}[a-zA-Z0-9])?$`)
	// imageName is [HOST[:PORT]/]PATH[:TAG][@DIGEST].
	imageName = regexp.MustCompile(`^((\[[0-9a-fA-F:]+\]|[\w.-]+)(:[0-9]+)?/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]{0,127})?(@[a-z0-9]+:[0-9a-f]{32,})?$`)
	// numbers is what a mistyped IPv4 address looks like. No host has such a name.
	numbers = regexp.MustCompile(`^[0-9]+(\.[0-9]+)+\.?$`)
)

func isOdd(r rune) bool { return !unicode.IsPrint(r) }

// IsAddress reports whether text is an IP address.
func IsAddress(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Zone() == "" && !address.Is4In6()
}

// IsHost reports whether text is a host name or an IP address.
func IsHost(text string) bool {
	return IsAddress(text) || !numbers.MatchString(text) && len(validation.IsDNS1123Subdomain(strings.ToLower(strings.TrimSuffix(text, ".")))) == 0
}

// IsURL reports whether text is a URL with one of the schemes, a host, and a possible port if it has any.
func IsURL(text string, schemes ...string) bool {
	u, err := url.Parse(text)
	if err != nil || !slices.Contains(schemes, u.Scheme) || strings.Contains(text, " ") || strings.ContainsFunc(text, isOdd) {
		return false
	}
	host := u.Hostname()
	return host != "" && (IsAddress(host) || !numbers.MatchString(host)) && (u.Port() == "" || isPort(u.Port()))
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

// IsInterfaceName reports whether Linux and Metal3 both take the name for a network interface.
func IsInterfaceName(text string) bool { return interfaceName.MatchString(text) }

// IsImage reports whether text names a container image.
func IsImage(text string) bool { return imageName.MatchString(text) }

// CheckAddress records a mistake unless the value is an address that one machine can have.
func (p Place) CheckAddress(text string) {
	if address, _ := netip.ParseAddr(text); !IsAddress(text) { // IsAddress has the verdict
		p.Rejectf("Write an address such as 192.0.2.2.", "is no IP address")
	} else if address.IsUnspecified() || address.IsMulticast() || text == "255.255.255.255" {
		p.Rejectf("Write an address such as 192.0.2.2.", "is no address of a single machine")
	}
}

// CheckMAC records a mistake if the value is set and is no MAC address.
func (p Place) CheckMAC(text string) {
	if text != "" && !macAddress.MatchString(text) {
		p.Rejectf("Write it as 52:54:00:12:34:56.", "is no MAC address")
	}
}

// CheckName records a mistake if the value is set and cannot name an object of the kind.
func (p Place) CheckName(text, kind string) {
	if text != "" && len(validation.IsDNS1123Subdomain(text)) > 0 {
		p.Rejectf("Use lower-case letters, digits, dots and dashes.", "cannot name a %s", kind)
	}
}

// CheckBetween records a mistake if the value is set and is outside the bounds.
func (p Place) CheckBetween(number, least, most int64) {
	if !p.Node.Absent() && (number < least || number > most) {
		p.Rejectf("Give it a number in that range.", "must be from %d to %d", least, most)
	}
}
