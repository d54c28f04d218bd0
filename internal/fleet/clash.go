package fleet

import (
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/plan/claim"
	"coppice.dev/coppice/internal/render"
)

// blockClashes blocks each cluster that would get what another has. held and live are as in claim.Clashes.
func blockClashes(site *render.Site, all []planned, held []claim.Claim, live bool) {
	wanted := make([]claim.Cluster, len(site.Clusters))
	for i, c := range site.Clusters {
		var units []plan.Content
		for _, u := range c.Release.Units {
			if u.Spec.KubeConfig == nil {
				units = append(units, plan.Content{Objects: u.Objects})
			}
		}
		wanted[i] = claim.Cluster{Namespace: c.Namespace, Values: c.Values, Claims: claim.Of(c.Namespace, c.Name, units)}
	}
	for i, blockers := range claim.Clashes(wanted, held, site.Settings.SeparateNetworks.ByCluster(), live) {
		all[i].applied.Blockers = append(all[i].applied.Blockers, blockers...)
	}
}
