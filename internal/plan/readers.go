package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// anyNamed stands for every object of a name, in any namespace.
func anyNamed(name string) Ref { return Ref{Kind: "*", Name: name} }

// addReaders records the names by which a release's units may refer to a ConfigMap or a Secret.
func (c *contents) addReaders(holdings map[Ref]Holding) {
	var visit func(key string, v any)
	visit = func(key string, v any) {
		switch v := v.(type) {
		case map[string]any:
			for key, field := range v {
				visit(key, field)
			}
		case []any:
			for _, item := range v {
				visit(key, item)
			}
		case string:
			if key == "name" || strings.HasSuffix(key, "Name") {
				holdings[anyNamed(v)] = Holding{isRead: true}
			} else if strings.Contains(v, imagesUnit) {
				holdings[anyNamed(imagesUnit)] = Holding{isRead: true}
			}
		}
	}
	for unit, kustomization := range c.kustomizations {
		if unit == release.ClusterUnit {
			continue
		}
		visit("", release.At(kustomization.Object, "spec", "postBuild"))
		for _, o := range c.objects[unit] {
			visit("", o.Object["spec"])
		}
	}
}

// isReadInSite reports whether a unit of any cluster may read an object of that name.
func (p *planner) isReadInSite(name string) bool {
	return p.after.Site != nil && p.after.Site(anyNamed(name)).isRead
}

// changesReadSecret reports whether a unit changes a Secret that another may read, on a cluster that exists.
func (p *planner) changesReadSecret(u Unit) bool {
	return len(p.before.Units) > 0 && slices.ContainsFunc(u.Objects, func(o Object) bool { return o.GroupKind() == secretKind && p.isReadInSite(o.Name) })
}

// isRead reports whether a unit names a ConfigMap in more than what it waits for.
func (p *planner) isRead(name string) bool {
	return p.isReadInSite(name) || slices.ContainsFunc(p.after.Units, func(u Content) bool {
		return slices.ContainsFunc(u.Objects, func(o *unstructured.Unstructured) bool {
			spec := o.Object["spec"]
			if o == u.kustomization() {
				spec = []any{release.At(o.Object, "spec", "postBuild"), release.At(o.Object, "spec", "patches")}
			}
			return strings.Contains(fmt.Sprint(spec), name)
		})
	})
}
