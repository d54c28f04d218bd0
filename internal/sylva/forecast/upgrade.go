package forecast

import (
	"path"

	"k8s.io/utils/ptr"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// upgradeRules are, by chart, what coppice's own catalog declares. Sylva's units have no way to say it.
var upgradeRules = map[string]release.Upgrade{
	"longhorn":             {MaxMinorStep: 1, Downgrade: ptr.To(false)},
	"openstack-cinder-csi": {Manifests: []string{"storageClass.custom"}},
}

// addEdits adds the versions that change, and what a chart cannot change.
func (c *comparison) addEdits(before *plan.Before) error {
	old, err := c.old.Units()
	if err != nil {
		return err
	}
	before.Edited = map[string]*plan.UnitEdit{}
	for _, was := range old {
		will, err := c.new.Unit(was.Name)
		switch {
		case err != nil:
			return err
		case will == nil:
		case was.HelmRelease != nil && will.HelmRelease != nil:
			rules := upgradeRules[path.Base(release.Text(will.HelmRelease, "chart", "spec", "chart"))]
			before.Edited[was.Name] = plan.CompareUnits(rules, helmReleaseOf(was), helmReleaseOf(will), was.Inputs, will.Inputs)
		default:
			before.Edited[was.Name] = plan.CompareUnits(release.Upgrade{}, was.Kustomization, will.Kustomization, was.Inputs, will.Inputs)
		}
	}
	return nil
}
