package metal3

import (
	"cmp"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/release"
)

// findMACs says, for each mapped card, where the hosts of a pool have its MAC address.
func findMACs(b *cluster.Build, p *cluster.Pool, hosts *hostGroup) map[string]macSource {
	type card struct {
		hosts *hostGroup
		name  string
	}
	sources := map[string]macSource{}
	for name := range p.Spec.Interfaces {
		if source := cluster.Once(b, card{hosts, name}, func() macSource { return findMAC(b, hosts.names, name) }); source != (macSource{Inspected: name}) {
			sources[name] = source
		}
	}
	return sources
}

// findMAC gives the one answer that a template has for all its hosts. A host that is mapped
// by name has no address until it is inspected, so addresses count only if every host gives one.
func findMAC(b *cluster.Build, hosts []string, name string) macSource {
	var inspected, first string
	var byAddress []string
	for _, host := range hosts {
		switch mapping := b.Spec.Hosts[host].Mappings[name]; {
		case mapping.MAC != "":
			byAddress = append(byAddress, host)
		case first == "":
			inspected, first = cmp.Or(mapping.Name, name), host
		case inspected != cmp.Or(mapping.Name, name):
			b.HostPlace(host).At("interface_mappings", name).Rejectf(
				"Give every host of the pool a mac_address for it, or move this one to a pool of its own.", "must name the card %s, as host %s does", inspected, first)
		}
	}
	switch {
	case first == "" && byAddress != nil:
		return macSource{Annotation: entry{Object: "baremetalhost", Annotation: release.MACAnnotation(name)}}
	case first == "":
		return macSource{Inspected: cmp.Or(b.Spec.HostBase.Mappings[name].Name, name)}
	}
	for _, host := range byAddress {
		b.HostPlace(host).At("interface_mappings", name).Warnf("If that is another card here, give every host of the pool a mac_address for it.",
			"is ignored: the card named %s is used, as on host %s", inspected, first)
	}
	return macSource{Inspected: inspected}
}

// interfaceNames returns the names that any pool has among its network_interfaces.
func interfaceNames(b *cluster.Build) map[string]bool {
	names := map[string]bool{}
	add := func(pool cluster.PoolSpec) {
		for name := range pool.Interfaces {
			names[name] = true
		}
	}
	add(b.Spec.ControlPlane.PoolSpec)
	add(b.Spec.WorkerBase.PoolSpec)
	for _, worker := range b.Spec.Workers {
		add(worker.PoolSpec)
	}
	return names
}
