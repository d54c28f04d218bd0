package forecast

import (
	"slices"
	"strings"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
)

// doubtSettings judges the ConfigMaps and Secrets that change in one unit's folder, and that another takes values or variables from.
func (c *comparison) doubtSettings() error {
	units, err := c.new.Units()
	for _, change := range c.changed {
		for _, object := range differing(change.was.settings(), change.will.settings()) {
			if slices.ContainsFunc(c.new.Delivery.ValuesFrom, func(entry string) bool { return strings.Contains(entry+" ", " of "+object+" ") }) {
				c.doubt("the unit %s changes %s, which may set any value of sylva-units", change.name, object)
			}
			for _, u := range units {
				switch {
				case u.Name == change.name || !reads(u, object):
				case u.Name == release.ClusterUnit || u.Name == hostsUnit || len(providersIn(u)) > 0:
					c.doubt("the unit %s changes %s, which the unit %s takes settings from", change.name, object, u.Name)
				default:
					c.unseen("settings-unread", "the unit %s changes %s, and what the unit %s then adds or deletes is not known", change.name, object, u.Name)
				}
			}
		}
	}
	return err
}

// settings returns the content of a unit's ConfigMaps and Secrets, by KIND NAME.
func (b *builtUnit) settings() map[string]string {
	found := map[string]string{}
	if b == nil {
		return found
	}
	for _, o := range b.Objects {
		if ref := plan.RefOf(o); ref.Group == "" && (ref.Kind == "ConfigMap" || ref.Kind == "Secret") {
			found[ref.Kind+" "+ref.Name] += codec.ToJSON([]any{o.Object["data"], o.Object["stringData"]})
		}
	}
	return found
}

func reads(u *deployment.Unit, object string) bool {
	return slices.ContainsFunc(slices.Concat(release.Maps(u.HelmRelease, "valuesFrom"), release.Maps(u.Kustomization.Object, "spec", "postBuild", "substituteFrom")),
		func(ref map[string]any) bool { return release.Text(ref, "kind")+" "+release.Text(ref, "name") == object })
}
