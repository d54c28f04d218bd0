package catalog

import (
	"slices"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

func (c *Catalog) isEnabled(name string) bool {
	if enabled, ok := c.enabled[name]; ok {
		return enabled
	}
	enabled := c.isDefined(name) && c.switchedOn(name) && c.conditionsHold(name)
	c.enabled[name] = enabled
	return enabled
}

// inDoubt reports whether a unit is only off because of a mistake that is already reported.
func (c *Catalog) inDoubt(name string) bool {
	if c.isEnabled(name) {
		return false
	}
	rejected := c.in.Problems.Rejected
	if name == release.ClusterUnit || rejected(c.resolver.Shallow("units")) || rejected(c.resolver.Shallow("units", name)) {
		return true
	}
	return c.isDefined(name) && rejected(c.merged(resolve.Scope{Unit: name}, "enabled"))
}

func (c *Catalog) switchedOn(name string) bool {
	if only := c.Value("units_override_enabled"); !only.Absent() && only.Kind == values.List {
		if c.only == nil {
			c.only = map[string]bool{}
			for _, item := range only.Items {
				c.only[item.Text] = true
			}
		}
		return c.only[name]
	}
	n := c.merged(resolve.Scope{Unit: name}, "enabled")
	if n == nil {
		n = c.Value("units_enabled_default")
		if !c.truth(values.Path{"units_enabled_default"}, n) && !isBuiltIn(name) {
			c.in.Problems.Warnf(c.resolver.Shallow("units", name).Pos, "Set enabled to true or false.", "unit %s is not installed: units are off unless enabled", name)
		}
	}
	return c.truth(values.Path{"units", name, "enabled"}, n)
}

// conditionsHold stops at the first that is false, since later ones may rely on it.
func (c *Catalog) conditionsHold(name string) bool {
	scope := resolve.Scope{Unit: name}
	for _, part := range c.parts(name) {
		path := part.Child("enabled_conditions")
		list := c.in.Values.At(path...)
		if list == nil || list.Kind != values.List {
			var all []bool
			if c.decoder().Decode(path, c.resolver.In(scope, path...), &all); slices.Contains(all, false) {
				return false
			}
			continue
		}
		for i := range list.Items {
			if n := c.resolver.In(scope, path.Index(i)...); !n.Absent() && !c.truth(path.Index(i), n) && !c.in.Problems.Rejected(n) {
				return false
			}
		}
	}
	return true
}

// truth reads a switch. It may be in secrets.yaml: that a unit is on is no secret.
func (c *Catalog) truth(path values.Path, n *values.Node) bool {
	if n.Absent() {
		return false
	}
	on, ok := values.AsBool(n.Value)
	if !ok {
		c.in.Problems.Reject(n, "Give it true or false.", "%s must be true or false, not %s", path, n.Describe())
	}
	return on
}

// whereDisabled returns the line that switches a unit off.
func (c *Catalog) whereDisabled(name string) values.Position {
	for _, path := range []values.Path{{"units_override_enabled"}, {"units", name, "enabled"}, {"units", name, "enabled_conditions"}, {"units", name}} {
		if n := c.in.Values.At(path...); n != nil && !n.Pos.BuiltIn() {
			return n.Pos
		}
	}
	return values.Position{Source: &values.Source{Name: "catalog", BuiltIn: true}}
}
