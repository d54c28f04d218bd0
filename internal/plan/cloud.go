package plan

import (
	"maps"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// placeKeys are those of a cloud's auth that say where its machines and images are.
var placeKeys = []string{"auth_url", "project_id", "project_name", "project_domain_id", "project_domain_name", "tenant_id", "tenant_name"}

// MovesCloud reports whether a cluster's values may give a pool another cloud, region or project. A clouds.yaml that comes or goes may override another.
func MovesCloud(was, will map[string]any) bool {
	before, after := placesIn("", was), placesIn("", will)
	places := slices.Concat(slices.Collect(maps.Values(before)), slices.Collect(maps.Values(after)))
	return !maps.Equal(before, after) && slices.ContainsFunc(places, func(place string) bool { return place != places[0] })
}

// placesIn returns, by path, where each cloud among some values is.
func placesIn(path string, fields map[string]any) map[string]string {
	if fields["auth"] != nil && strings.Contains(path, ".clouds.") {
		place := []any{fields["region_name"]}
		for _, key := range placeKeys {
			place = append(place, release.At(fields, "auth", key))
		}
		return map[string]string{path: release.Hash(place)}
	}
	places := map[string]string{}
	for key := range fields {
		maps.Copy(places, placesIn(path+"."+key, release.Map(fields, key)))
	}
	return places
}

// doubtCloud judges credentials that lead to another place. The provider finds none of the cluster's machines there.
func (p *planner) doubtCloud() {
	last := len(p.before.History) - 1
	if last < 0 || p.after.Resolve == nil || !slices.Contains(p.after.Providers, "capo") {
		return
	}
	was, _ := p.after.resolved(p.before.History[last].Values, values.Path{"cluster"}).Plain().(map[string]any)
	will, _ := p.after.resolved(p.after.Values, values.Path{"cluster"}).Plain().(map[string]any)
	if !MovesCloud(was, will) {
		return
	}
	for i := range p.out.Pools {
		p.out.Pools[i].uncertain(p.out.Pools[i].staying(), "a clouds_yaml names another cloud, region or project, where the provider may not find the machines")
	}
}
