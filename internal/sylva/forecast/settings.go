package forecast

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
)

// valuesObject names the ConfigMap of the user's values, and the Secret of the final ones. No plan compares either as an object.
const valuesObject = "sylva-units-values"

// doubtSettings judges the ConfigMaps and Secrets that a unit takes values or variables from, and that the chart does not make.
func (c *comparison) doubtSettings() error {
	units, err := c.new.Units()
	follow := func(changes []unitChange, namespace string) {
		for _, change := range changes {
			for _, object := range differing(change.was.settings(namespace), change.will.settings(namespace)) {
				edit := fmt.Sprintf("the unit %s changes %s", change.name, object)
				if namesObject(c.new.Delivery.ValuesFrom, object) {
					c.doubt("%s, which may set any value of sylva-units", edit)
				}
				for _, u := range units {
					if (u.Name != change.name || namespace != "") && slices.Contains(foreignSettings(u), object) {
						c.unreadSettings(u, edit)
					}
				}
			}
		}
	}
	follow(c.changed, "")
	c.followOwnValues(units)
	if c.new.IsWorkload() {
		follow(c.managementChanges, c.new.Namespace)
	}
	for _, change := range c.changed {
		// doubtDelivery has the values of the unit cluster.
		if change.was != nil && change.will != nil && change.name != release.ClusterUnit && !slices.Equal(foreignSettings(change.was.Unit), foreignSettings(change.will.Unit)) {
			c.unreadSettings(change.will.Unit, "other ConfigMaps or Secrets are named")
		}
	}
	return err
}

// namesObject reports whether some entries of the valuesFrom of sylva-units have an object, given as KIND NAME.
func namesObject(entries []string, object string) bool {
	return slices.ContainsFunc(entries, func(entry string) bool { return strings.Contains(entry+" ", " of "+object+" ") })
}

// followOwnValues judges the units that read an object in which the environment keeps its values.
func (c *comparison) followOwnValues(units []*deployment.Unit) {
	for _, u := range units {
		for _, object := range foreignSettings(u) {
			isBuilt := namesObject(c.new.Delivery.ValuesFrom, object) && !namesObject(c.new.Delivery.Unread, object)
			isEnvironments := isBuilt || strings.HasSuffix(object, " "+valuesObject) || object == "Secret sylva-units-secrets"
			if isEnvironments && !c.pivot && (storedDiffer(c.old.Delivery.Stored, c.new.Delivery.Stored) || !codec.Equal(c.old.Values, c.new.Values)) {
				c.unreadSettings(u, "the values in "+object+" may change")
			}
		}
	}
}

func (c *comparison) unreadSettings(u *deployment.Unit, edit string) {
	if u.Name == release.ClusterUnit || u.Name == hostsUnit || len(providersIn(u)) > 0 {
		c.doubt("%s, which the unit %s takes settings from", edit, u.Name)
		return
	}
	c.unseen("settings-unread", "%s, and what the unit %s then adds or deletes is not known", edit, u.Name)
}

// settings returns the content of a unit's ConfigMaps and Secrets, by KIND NAME. namespace may be "", for all.
func (b *builtUnit) settings(namespace string) map[string]string {
	found := map[string]string{}
	for _, o := range b.objects() {
		if ref := plan.RefOf(o); ref.Group == "" && (ref.Kind == "ConfigMap" || ref.Kind == "Secret") && (namespace == "" || ref.Namespace == namespace) {
			found[ref.Kind+" "+ref.Name] += codec.ToJSON([]any{o.Object["data"], o.Object["stringData"]})
		}
	}
	return found
}

// foreignSettings returns what a unit's valuesFrom and substituteFrom name, by KIND NAME, less what the chart makes for it.
func foreignSettings(u *deployment.Unit) (objects []string) {
	for _, ref := range slices.Concat(release.Maps(u.HelmRelease, "valuesFrom"), release.Maps(u.Kustomization.Object, "spec", "postBuild", "substituteFrom")) {
		kind, name := release.Text(ref, "kind"), release.Text(ref, "name")
		isOwn := slices.ContainsFunc(slices.Concat(u.Inputs, u.ValuesFrom), func(o *unstructured.Unstructured) bool {
			return o.GetKind() == kind && o.GetName() == name && o.GetLabels()["app.kubernetes.io/managed-by"] == "Helm"
		})
		if (!isOwn || name == valuesObject) && name != u.HelmSecret() {
			objects = append(objects, kind+" "+name)
		}
	}
	return objects
}
