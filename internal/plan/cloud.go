package plan

import (
	"fmt"
	"slices"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// CloudOf identifies where a clouds.yaml has a cluster's machines and images: the cloud, the region and the project.
func CloudOf(clouds map[string]any) string {
	cloud := release.Map(clouds, "clouds", "capo_cloud")
	place := []any{cloud["region_name"]}
	for _, key := range []string{"auth_url", "project_id", "project_name", "project_domain_id", "project_domain_name", "tenant_id", "tenant_name"} {
		place = append(place, release.At(cloud, "auth", key))
	}
	return fmt.Sprint(place)
}

// doubtCloud judges credentials that lead to another place. The provider finds none of the cluster's machines there.
func (p *planner) doubtCloud() {
	last := len(p.before.History) - 1
	if last < 0 || p.after.Resolve == nil {
		return
	}
	path := values.Path{"cluster", "capo", "clouds_yaml"}
	was, _ := p.after.resolved(p.before.History[last].Values, path).Plain().(map[string]any)
	will, _ := p.after.resolved(p.after.Values, path).Plain().(map[string]any)
	if was == nil || will == nil || CloudOf(was) == CloudOf(will) || !slices.Contains(p.after.Providers, "capo") {
		return
	}
	for i := range p.out.Pools {
		p.out.Pools[i].uncertain(p.out.Pools[i].staying(), "cluster.capo.clouds_yaml names another cloud, region or project, where the provider may not find the machines")
	}
}
