package render

import (
	"slices"

	"coppice.dev/coppice/internal/values"
)

// UncheckedCharts names the units to whose charts the site gives values of its own.
func (s *Site) UncheckedCharts() []string {
	var names []string
	for _, c := range s.Clusters {
		for _, u := range c.Release.Units {
			unit := c.Values.At("units", u.Name)
			for _, given := range []*values.Node{unit.At("helmrelease_spec", "values"), unit.At("helm_secret_values"), c.Values.At(u.Name + "_helm_values")} {
				if !given.Absent() && !given.Pos.BuiltIn() {
					names = append(names, u.Name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
