package metal3

import (
	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

// bondRule has the kernel check a bond's links every 100 ms, unless the image has chosen a monitor.
// It runs whenever a bond is made, whatever its name and whichever program sets up the network.
const bondRule = `ACTION=="add|change", SUBSYSTEM=="net", ENV{DEVTYPE}=="bond", ATTR{bonding/miimon}=="0", ATTR{bonding/arp_interval}=="0", ATTR{bonding/miimon}="100"
`

// monitorBonds makes a node's bonds fail over. The network data cannot ask for that: the
// provider's schema takes only a map as the value of a parameter, and miimon is a number.
func monitorBonds(p *cluster.Pool) {
	for _, i := range p.Spec.Interfaces {
		if i.Type == "bond" {
			p.Node.OwnFiles = append(p.Node.OwnFiles, cluster.File{Path: "/etc/udev/rules.d/90-coppice-bonds.rules", Content: values.Text{Value: bondRule}})
			// On the first boot, the bonds are there before the rule.
			p.Node.Setup = append(p.Node.Setup, "udevadm control --reload && udevadm trigger --action=change --property-match=DEVTYPE=bond")
			return
		}
	}
}
