package machines

import (
	"maps"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/values"
)

// Unsized names the pools whose size is no number in the values of a side, so that the cluster chart decides it.
func (e *Estimate) Unsized() (pools []string) {
	for _, tree := range []*values.Node{e.old, e.new} {
		for _, pool := range poolNames(tree) {
			if !isNumber(sizeOf(tree, pool)) && !slices.Contains(pools, pool) {
				pools = append(pools, pool)
			}
		}
	}
	return pools
}

// isUnused reports whether a value is only for providers that neither the cluster nor one of its pools or hosts has.
func (e *Estimate) isUnused(path values.Path) bool {
	bootstrap := provider(e.new, "bootstrap_provider")
	hasHosts := len(e.old.At("baremetal_hosts").Keys())+len(e.new.At("baremetal_hosts").Keys()) > 0
	return isForeign(path, provider(e.new, "infra_provider"), bootstrap) && (!hasHosts || isForeign(path, "capm3", bootstrap)) &&
		!slices.ContainsFunc(poolNames(e.new), func(pool string) bool { return !isForeign(path, poolProvider(e.new, pool), bootstrap) })
}

// Unproven names the edits of which only the compiler says that they leave the kept pools alone, and those of the hosts.
func (e *Estimate) Unproven(kept []string, pivot bool) (keys []string) {
	for _, c := range values.Diff(e.old, e.new) {
		isKnown := e.isHarmless(c.Path) && (pivot || !MovesAtPivot(c.Path)) || e.isUnused(c.Path)
		if c.Path[0] == "os_images" && !pivot {
			// The cluster chart may read any attribute of an image.
			isKnown = !slices.ContainsFunc(kept, func(pool string) bool {
				return !maps.Equal(chooseImage(e.old, pool).image, chooseImage(e.new, pool).image)
			})
		}
		// A host and its disks outlive their machine.
		isHosts := strings.HasPrefix(c.Path[0], "baremetal_host")
		if !isKnown && (isHosts || slices.ContainsFunc(e.poolsOf(c.Path), func(pool string) bool { return slices.Contains(kept, pool) })) {
			keys = append(keys, append(values.Path{"cluster"}, c.Path...).String())
		}
	}
	return keys
}
