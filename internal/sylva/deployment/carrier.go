package deployment

import (
	"maps"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/release"
)

// The units that carry values to the machines. coppice takes what they deliver from the chart's values, and does not run them.
var (
	// InheritanceUnits give the workload clusters what they inherit, by their names in each release of Sylva.
	InheritanceUnits = []string{"mgmt-cluster-state-values", "shared-workload-clusters-settings"}
	// ImageUnits describe the OS images.
	ImageUnits = []string{osimage.InfoConfigMap, "sync-openstack-images", "get-openstack-images"}
)

// carried are the places in their objects that the chart fills in: with those values, and with a job's proxy and image.
var carried = []string{"/data/values", "/data/images.yaml", "/spec/template/spec/containers/0/env", "/spec/template/spec/containers/0/image"}

// Carrier identifies all that decides what one of those units delivers, less the values that it is given. It is "" without the unit.
func (r *Release) Carrier(name string) (string, error) {
	u, err := r.Unit(name)
	if u == nil {
		return "", err
	}
	var patches []any
	left := slices.Clone(carried)
	for _, patch := range release.Maps(map[string]any{"patches": u.Patches}, "patches") {
		ops := operations(patch)
		if len(ops) == 0 {
			patches = append(patches, patch)
		}
		for _, op := range ops {
			// A later patch of the same place overrides the chart's.
			if i := slices.Index(left, release.Text(op, "path")); i >= 0 {
				left = slices.Delete(left, i, i+1)
				delete(op, "value")
			}
			patches = append(patches, patch["target"], op)
		}
	}
	spec := release.Map(u.Kustomization.Object, "spec")
	parts := []any{patches, u.Folder.Digest, u.Unbuilt, spec["suspend"] == true, u.usedBy(codec.ToJSON([]any{patches, r.Inheritance()}))}
	for _, key := range []string{"path", "sourceRef", "targetNamespace", "namePrefix", "nameSuffix", "kubeConfig"} {
		parts = append(parts, spec[key])
	}
	return release.Hash(append(parts, u.carrierChart())), nil
}

// carrierChart returns what decides the objects of such a unit's chart, less how it reaches the images and which it is asked for.
func (u *Unit) carrierChart() []any {
	spec := u.HelmRelease
	values := maps.Clone(release.Map(spec, "values"))
	for _, key := range []string{"downloader", "job", "os_image_selectors"} {
		delete(values, key)
	}
	from := slices.DeleteFunc(release.Maps(spec, "valuesFrom"), func(ref map[string]any) bool {
		return release.Text(ref, "name") == u.HelmSecret()
	})
	return []any{values, from, spec["postRenderers"], spec["targetNamespace"]}
}

// usedBy returns those of a unit's variables that a text names.
func (u *Unit) usedBy(text string) map[string]string {
	used := map[string]string{}
	for name, value := range u.Variables {
		if strings.Contains(text, "${"+name) {
			used[name] = value
		}
	}
	return used
}
