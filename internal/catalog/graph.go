package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// order checks the dependencies, and returns the units so that each follows those it needs.
func (c *Catalog) order(units map[string]*unit, context release.Context) []*unit {
	names := slices.Sorted(maps.Keys(units))
	for _, name := range names {
		c.link(units[name], units, context)
	}
	var ordered, trail []*unit
	// entered has the place of each unit on the trail, from 1.
	done, entered := map[*unit]bool{}, map[*unit]int{}
	var visit func(*unit)
	visit = func(u *unit) {
		if done[u] {
			return
		}
		if place := entered[u]; place > 0 {
			c.reportCycle(trail[place-1:])
			return
		}
		trail = append(trail, u)
		entered[u] = len(trail)
		for _, name := range u.needs {
			visit(units[name])
		}
		trail, done[u] = trail[:len(trail)-1], true
		ordered = append(ordered, u)
	}
	for _, name := range names {
		visit(units[name])
	}
	return ordered
}

func (c *Catalog) link(u *unit, units map[string]*unit, context release.Context) {
	for _, name := range slices.Sorted(maps.Keys(u.DependsOn)) {
		at := u.node.Where("depends_on", name)
		switch wanted := u.DependsOn[name]; {
		case strings.Contains(name, "/"):
			namespace, other, _ := strings.Cut(name, "/")
			if !isNamespace(namespace) || !isName(other) {
				c.reject(u, "Name a unit, or NAMESPACE/KUSTOMIZATION.", "names no Kustomization", "depends_on", name)
			} else if wanted {
				u.external = append(u.external, name)
			}
		case c.inDoubt(name):
		case !c.isKnown(name):
			c.in.Problems.Errorf(at, values.Suggest(name, c.knownUnits()), "unit %s depends on %s, which does not exist", u.name, name)
		case !wanted:
		case units[name] != nil:
			u.needs = append(u.needs, name)
		case !c.isDefined(name):
			c.in.Problems.Errorf(at, "Define that unit yourself, or drop the dependency.", "unit %s depends on %s, which Sylva has and the built-in catalog does not", u.name, name)
		case !c.isEnabled(name):
			if at.BuiltIn() {
				at = c.whereDisabled(name)
			}
			c.in.Problems.Errorf(at, fmt.Sprintf("Enable %s, or set units.%s.depends_on.%s to false.", name, u.name, name), "unit %s depends on %s, which is disabled", u.name, name)
		case context == release.Bootstrap:
			c.in.Problems.Errorf(at, fmt.Sprintf("Set units.%s.bootstrap to local or remote.", name), "unit %s depends on %s, which has no part in bootstrap", u.name, name)
		default:
			c.in.Problems.Errorf(at, "Drop the dependency.", "unit %s depends on %s, which exists only during bootstrap", u.name, name)
		}
	}
}

// reportCycle blames an edge that the user wrote.
func (c *Catalog) reportCycle(loop []*unit) {
	edge := func(i int) values.Position { return loop[i].node.Where("depends_on", loop[(i+1)%len(loop)].name) }
	start := 0
	for start < len(loop)-1 && edge(start).BuiltIn() {
		start++
	}
	names := make([]string, len(loop)+1)
	for i := range names {
		names[i] = loop[(start+i)%len(loop)].name
	}
	c.in.Problems.Errorf(edge(start), "Drop one of these dependencies.", "units depend on each other in a cycle: %s", strings.Join(names, " -> "))
}
