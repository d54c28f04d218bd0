package catalog

// checkIngress refuses two ingress controllers on the cluster's one address. Kubernetes takes both Services, and only one gets the traffic.
func (c *Catalog) checkIngress(units map[string]*unit) {
	onAddress := func(name string, path ...string) bool {
		if units[name] == nil {
			return false
		}
		addresses := units[name].HelmRelease.At("values").At(path...)
		return !addresses.Absent() && addresses.Pos.BuiltIn()
	}
	if onAddress("ingress-nginx", "controller", "service", "externalIPs") && onAddress("traefik", "service", "spec", "externalIPs") {
		c.reject(units["traefik"], "Enable only one of them, or give metallb a pool of addresses.", "would share ports 80 and 443 of cluster_virtual_ip with ingress-nginx", "enabled")
	}
}
