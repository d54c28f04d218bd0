package forecast

import (
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/plan/claim"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/machines"
)

// claimant is what one cluster has of the servers and their addresses, and what it is to get.
type claimant struct {
	held    []claim.Claim
	wanted  claim.Cluster
	secrets func() deployment.Secrets
}

// claimant reads the values with the compiler, whichever chart makes the objects.
func (c *comparison) claimant() claimant {
	claims := func(feed *deployment.Feed) []claim.Claim {
		if feed == nil || release.Text(feed.Values, "capi_providers", "infra_provider") != "capm3" {
			return nil
		}
		return claim.Of(c.new.Namespace, c.new.Name(), []plan.Content{{Objects: c.guess.Objects(machines.Tree(feed))}})
	}
	return claimant{held: claims(c.oldFeed), wanted: claim.Cluster{Namespace: c.new.Namespace, Values: c.new.Given, Claims: claims(c.newFeed)}, secrets: c.secrets}
}

// blockClashes blocks each cluster that would get another's server or address.
func (f *forecast) blockClashes(clusters []plan.Cluster) {
	var held []claim.Claim
	var wanted []claim.Cluster
	for _, c := range f.claimants {
		held, wanted = append(held, c.held...), append(wanted, c.wanted)
	}
	for i, blockers := range claim.Clashes(wanted, held, f.Site.Settings.SeparateNetworks.ByCluster(), false) {
		for _, b := range blockers {
			b.Message = f.claimants[i].secrets().Hide(b.Message)
			clusters[i].Blockers = append(clusters[i].Blockers, b)
		}
	}
}
