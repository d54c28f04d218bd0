package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// coreProvider is Cluster API itself, which every cluster uses.
const coreProvider = "capi"

// providerNames maps a provider's name in clusterctl to the one that a cluster's values give it.
var providerNames = map[string]string{
	"cluster-api": coreProvider, "kubeadm": "cabpk", "rke2": "cabpr", "canonical-kubernetes": "cabpck", "docker": "capd", "metal3": "capm3", "openstack": "capo",
}

// installers holds the units that install each provider. A unit can have any name, so its objects decide.
type installers map[string][]Content

// installersOf finds them among the units that some values gave. Each keeps only the objects of its provider.
func installersOf(units []Content, tree *values.Node, after *After) installers {
	found := installers{}
	for _, u := range units {
		parts := map[string][]*unstructured.Unstructured{}
		for _, o := range u.Objects {
			if isProvider(o) {
				name := providerOf(o.GetKind(), o.GetName(), u.Name)
				parts[name] = append(parts[name], o)
			}
		}
		if isHashed(u) {
			// A live plan has none of its objects, so the values tell too.
			declared := after.resolved(tree, values.Path{"units", u.Name, "providers"})
			for _, kind := range declared.Keys() {
				name := providerOf(kind, declared.At(kind, "name").AsText(), u.Name)
				if parts[name] == nil {
					parts[name] = []*unstructured.Unstructured{}
				}
			}
		}
		if len(parts) == 0 && slices.Contains(slices.Collect(maps.Values(providerNames)), u.Name) {
			// It has the provider from a chart or a repository.
			parts[u.Name] = u.Objects[1:]
		}
		for name, objects := range parts {
			objects = slices.Concat(u.Objects[:1], objects)
			found[name] = append(found[name], Content{Name: u.Name, Objects: objects, inputs: contentOfInputs(objects, units)})
		}
	}
	return found
}

func providerOf(kind, name, unit string) string {
	if kind == "CoreProvider" {
		return coreProvider
	}
	return cmp.Or(providerNames[name], unit)
}

// isHashed reports whether a plan knows a unit's objects only by their hash.
func isHashed(u Content) bool { return u.Objects[0].GetAnnotations()[release.ContentAnnotation] != "" }

// isOpaque reports whether a unit installs something that a plan cannot read.
func isOpaque(u Content) bool {
	return isHashed(u) || slices.ContainsFunc(u.Objects[1:], func(o *unstructured.Unstructured) bool {
		return strings.HasSuffix(o.GroupVersionKind().Group, ".toolkit.fluxcd.io") || isProvider(o)
	})
}

// opaqueChanges names the units that change, come or go, and that may hold a provider under any name.
func opaqueChanges(before, after []Content, known ...installers) (names []string) {
	for _, u := range slices.Concat(before, after) {
		was, will := FindUnit(before, u.Name), FindUnit(after, u.Name)
		changes := was == nil || will == nil || !slices.EqualFunc(was.Objects, will.Objects, same)
		isKnown := slices.ContainsFunc(known, func(side installers) bool { return side.hasKnown(u.Name) })
		if changes && isOpaque(u) && !isKnown {
			names = append(names, u.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// predecessors names the units that may have held a provider which now gets units of its own.
func predecessors(before, after []Content, old installers, own []Content) (names []string) {
	for _, u := range before {
		if isOpaque(u) && !old.hasKnown(u.Name) && (FindUnit(after, u.Name) == nil || FindUnit(own, u.Name) != nil) {
			names = append(names, u.Name)
		}
	}
	return names
}

// hasKnown reports whether a unit installs one of the providers that coppice knows.
func (in installers) hasKnown(unit string) bool {
	for _, name := range providerNames {
		if FindUnit(in[name], unit) != nil {
			return true
		}
	}
	return false
}
