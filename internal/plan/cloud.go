package plan

import (
	"slices"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// placeKeys are those of a cloud's auth that say where its machines and images are.
var placeKeys = []string{"auth_url", "project_id", "project_name", "project_domain_id", "project_domain_name", "tenant_id", "tenant_name"}

// MovesCloud reports whether a clouds.yaml among a cluster's values gets another cloud, region or project.
func MovesCloud(was, will map[string]any) bool {
	if was["auth"] != nil && will["auth"] != nil {
		differs := func(key string) bool {
			return !rollout.Equal(release.At(was, "auth", key), release.At(will, "auth", key))
		}
		return !rollout.Equal(was["region_name"], will["region_name"]) || slices.ContainsFunc(placeKeys, differs)
	}
	for key := range was {
		if MovesCloud(release.Map(was, key), release.Map(will, key)) {
			return true
		}
	}
	return false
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
