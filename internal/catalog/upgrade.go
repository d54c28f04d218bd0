package catalog

import (
	"maps"
	"slices"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// waitForMachines gives a unit that is upgraded after the machines its dependency on them.
// kind's release only installs, and has no rollout to wait for.
func (c *Catalog) waitForMachines(u *unit, context release.Context) {
	_, decided := u.DependsOn[release.MachinesReadyUnit]
	if decided || u.Upgrade.Order != release.AfterMachines || context == release.Bootstrap || !c.isEnabled(release.MachinesReadyUnit) {
		return
	}
	if u.DependsOn == nil {
		u.DependsOn = map[string]bool{}
	}
	u.DependsOn[release.MachinesReadyUnit] = true
}

// upgrade checks what a unit declares about changes to it.
func (c *Catalog) upgrade(u *unit) release.Upgrade {
	rules := u.Upgrade
	if isClusterUnit(u.name) && !u.node.At("upgrade").Absent() {
		c.reject(u, "Remove it.", "cannot be set on this unit", "upgrade")
	}
	if !slices.Contains([]release.Order{"", release.BeforeMachines, release.AfterMachines}, rules.Order) {
		c.reject(u, "Choose from before-machines and after-machines.", "is no order", "upgrade", "order")
	}
	if rules.MaxMinorStep < 0 {
		c.reject(u, "Write 1 if no minor version can be skipped, or 0 for no limit.", "cannot be negative", "upgrade", "max_minor_step")
	}
	rules.RaisedAfter = c.comparable(u, rules.RaisedAfter, "upgrade", "raised_after_machines")
	rules.Manifests = c.comparable(u, rules.Manifests, "upgrade", "manifests")
	for _, name := range slices.Sorted(maps.Keys(rules.Immutable)) {
		rule := rules.Immutable[name]
		if len(rule.Fields) == 0 {
			c.reject(u, "List the paths that cannot change.", "is missing", "upgrade", "immutable", name, "fields")
		}
		if rule.Kind == "" {
			rule.Fields = c.comparable(u, rule.Fields, "upgrade", "immutable", name, "fields")
		} else if len(u.Objects) == 0 {
			c.reject(u, "For a chart, remove kind and list the values that set those fields.", "only applies to a unit's objects, and this one has none", "upgrade", "immutable", name, "kind")
		}
		rules.Immutable[name] = rule
	}
	return rules
}

// comparable returns the paths of chart values that a plan can read. It cannot read those that go through a Secret.
func (c *Catalog) comparable(u *unit, paths []string, keys ...string) []string {
	if len(paths) > 0 && u.HelmRelease == nil && !u.node.Where(keys...).BuiltIn() {
		c.reject(u, "Remove it. For a field of an object, use upgrade.immutable with a kind.", "names chart values, and the unit has no helmrelease_spec", keys...)
	}
	return slices.DeleteFunc(paths, func(text string) bool {
		path := values.ParsePath(text)
		inline := values.Merge(u.HelmBaseValues, u.HelmRelease.At("values")).At(path...)
		hidden := inline.HasSecret() || u.HelmSecretValues.At(path...) != nil
		if hidden {
			c.in.Problems.Warnf(u.node.Where(keys...), "If it is no secret, set it in values.yaml under helmrelease_spec.values.",
				"the chart value %s of unit %s is kept in a Secret, so plan cannot tell whether it changes", text, u.name)
		}
		return hidden
	})
}

// checkOrder refuses a unit that is to change before the machines, and also waits for them.
func (c *Catalog) checkOrder(r *release.Release, units map[string]*unit) {
	waiting := r.Dependents(release.ControlPlaneReadyUnit)
	maps.Copy(waiting, r.Dependents(release.MachinesReadyUnit))
	for _, u := range r.Units {
		if u.Upgrade.Order == release.BeforeMachines && waiting[u.Name] {
			c.reject(units[u.Name], "Set it to null, or drop that dependency. base-deps brings one.", "is before-machines, and the unit depends on one that waits for the machines", "upgrade", "order")
		}
	}
}
