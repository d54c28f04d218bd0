package catalog

import (
	"cmp"
	"maps"
	"slices"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

// Summary describes a unit, enabled or not.
type Summary struct {
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
	// Bootstrap is local for a unit that also runs on kind, and remote for one that is installed from there.
	Bootstrap string `json:"bootstrap"`
	Version   string `json:"version"`
	// DependsOn is sorted. It leaves out what the unit only needs when that is enabled, and is not.
	DependsOn   []string `json:"dependsOn"`
	Description string   `json:"description"`
}

// Summaries describes every unit that the catalog and the user define, by name.
func (c *Catalog) Summaries() []Summary {
	var all []Summary
	for _, name := range slices.Sorted(slices.Values(c.unitNames())) {
		scope := resolve.Scope{Unit: name}
		text := func(key ...string) string {
			if n := c.merged(scope, key...); !n.HasSecret() {
				return n.AsText()
			}
			return values.Hidden
		}
		s := Summary{Name: name, Enabled: c.isEnabled(name), Description: text("info", "description"), DependsOn: []string{}}
		if !c.in.Workload {
			s.Bootstrap = text("bootstrap")
		}
		s.Version = cmp.Or(text("helmrelease_spec", "chart", "spec", "version"), cmp.Or(c.chosen(scope, "helm_chart_versions")...), text("version"))
		s.DependsOn = append(s.DependsOn, c.chosen(scope, "depends_on")...)
		waits := text("upgrade", "order") == string(release.AfterMachines) && c.isEnabled(release.MachinesReadyUnit)
		if waits && c.merged(scope, "depends_on", release.MachinesReadyUnit).Absent() {
			s.DependsOn = append(s.DependsOn, release.MachinesReadyUnit)
			slices.Sort(s.DependsOn)
		}
		all = append(all, s)
	}
	return all
}

// chosen returns the keys that are true in a map of a unit, sorted.
func (c *Catalog) chosen(scope resolve.Scope, key string) []string {
	var switches map[string]bool
	c.decoder().Decode(values.Path{"units", scope.Unit, key}, c.merged(scope, key), &switches)
	maps.DeleteFunc(switches, func(_ string, on bool) bool { return !on })
	return slices.Sorted(maps.Keys(switches))
}
