package forecast

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/plan/claim"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/machines"
)

// claimant is what one cluster has of the servers and their addresses, and what it is to get.
type claimant struct {
	held    []claim.Claim
	wanted  claim.Cluster
	secrets func() deployment.Secrets
}

// claimant reads the values with the compiler, and adds what the cluster chart makes of them.
func (c *comparison) claimant() claimant {
	of := func(objects []*unstructured.Unstructured) []claim.Claim {
		return claim.Of(c.new.Namespace, c.new.Name(), []plan.Content{{Objects: objects}})
	}
	claims := func(chart *helm.Chart, r *deployment.Release, feed *deployment.Feed) []claim.Claim {
		if feed == nil || !usesHosts(feed) {
			return nil
		}
		estimated := of(c.guess.OnMetal(machines.Tree(feed)))
		if chart == nil {
			return estimated
		}
		// A release that does not render has made the plan an estimate, or its pools unknown.
		objects, _ := machines.WithHooks(chart, feed, true)
		if forHosts, err := hostsFeed(r, feed); err == nil {
			hosts, _ := machines.WithHooks(chart, forHosts, true)
			objects = append(objects, hosts...)
		}
		return claim.Union(estimated, of(objects))
	}
	wanted := claim.Cluster{Namespace: c.new.Namespace, Values: c.new.Given, Claims: claims(c.ClusterChart, c.new, c.newFeed)}
	return claimant{held: claims(c.oldChart(), c.old, c.oldFeed), wanted: wanted, secrets: c.secrets}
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
