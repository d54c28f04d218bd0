package claim

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/values"
)

// ranges finds a claim that meets another cluster's, without comparing each pair.
type ranges struct {
	// claims are in the order of first.
	claims []*Claim
	// furthest has, for each claim and those before it, the two of different owners that reach furthest.
	furthest [][2]*Claim
}

func (r *ranges) add(c *Claim) {
	var best [2]*Claim
	if len(r.furthest) > 0 {
		best = r.furthest[len(r.furthest)-1]
	}
	switch {
	case best[0] == nil:
		best[0] = c
	case c.sameOwner(best[0]):
		if c.last > best[0].last {
			best[0] = c
		}
	case c.last > best[0].last:
		best = [2]*Claim{c, best[0]}
	case best[1] == nil || c.last > best[1].last:
		best[1] = c
	}
	r.claims, r.furthest = append(r.claims, c), append(r.furthest, best)
}

func (r *ranges) rival(c Claim) *Claim {
	if r == nil {
		return nil
	}
	after := sort.Search(len(r.claims), func(i int) bool { return r.claims[i].first > c.last })
	if after == 0 {
		return nil
	}
	for _, other := range r.furthest[after-1] {
		if other != nil && !c.sameOwner(other) && other.last >= c.first {
			return other
		}
	}
	return nil
}

// claimIndex holds claims by network. A cluster that is listed in none may meet any other.
type claimIndex struct {
	networks  map[string]string
	all       ranges
	byNetwork map[string]*ranges
}

func indexClaims(claims []Claim, networks map[string]string) *claimIndex {
	index := &claimIndex{networks: networks, byNetwork: map[string]*ranges{}}
	claims = slices.Clone(claims)
	slices.SortStableFunc(claims, func(a, b Claim) int { return cmp.Compare(a.first, b.first) })
	for i := range claims {
		network := index.network(claims[i])
		if index.byNetwork[network] == nil {
			index.byNetwork[network] = &ranges{}
		}
		index.byNetwork[network].add(&claims[i])
		index.all.add(&claims[i])
	}
	return index
}

func (x *claimIndex) network(c Claim) string {
	return cmp.Or(x.networks[c.namespace], x.networks[c.cluster])
}

// rival returns a claim of another cluster that c clashes with, or nil.
func (x *claimIndex) rival(c Claim) *Claim {
	if network := x.network(c); network != "" && !c.anywhere {
		return cmp.Or(x.byNetwork[network].rival(c), x.byNetwork[""].rival(c))
	}
	return x.all.rival(c)
}

// Cluster is what a site gives one cluster.
type Cluster struct {
	Namespace string
	Values    *values.Node
	Claims    []Claim
}

// Clashes returns the blockers of each cluster that would get what another has, or is to get too. held is what
// the clusters have now. live says that they were seen to, and then no two may go on sharing a server.
func Clashes(clusters []Cluster, held []Claim, networks map[string]string, live bool) [][]plan.Blocker {
	key := func(c Claim) [3]string { return [3]string{c.namespace, c.first, c.last} }
	had, described := map[[3]string]bool{}, map[string]bool{}
	// lasting is what the clusters would have once the whole site is applied.
	var lasting []Claim
	for _, c := range clusters {
		described[c.Namespace], lasting = true, append(lasting, c.Claims...)
	}
	named := map[[2]string]bool{}
	for _, c := range lasting {
		named[[2]string{c.namespace, c.host}] = true
	}
	held = slices.Clone(held)
	for i := range held {
		// A release takes over a host that has the name of one of its own.
		c := &held[i]
		c.stray = c.stray && !named[[2]string{c.namespace, c.host}]
		had[key(*c)] = had[key(*c)] || !c.stray
		if c.stray || !described[c.namespace] {
			lasting = append(lasting, *c)
		}
	}
	blockers := make([][]plan.Blocker, len(clusters))
	now, later := indexClaims(held, networks), indexClaims(lasting, networks)
	for i, c := range clusters {
		var servers, addresses []plan.Blocker
		blamed := map[string]bool{}
		for _, own := range c.Claims {
			var other *Claim
			if !had[key(own)] {
				other = cmp.Or(now.rival(own), later.rival(own))
			} else if live && own.host != "" && later.rival(own) != nil {
				other = now.rival(own)
			}
			if other == nil || blamed[own.host] {
				continue
			}
			blamed[own.host] = true
			b := clashBlocker(own, *other, described[other.namespace] || other.stray)
			if value := c.Values.At(own.value...); value != nil && !value.Pos.BuiltIn() {
				b.Source = value.Pos.String()
			}
			if own.host != "" {
				servers = append(servers, b)
			} else {
				addresses = append(addresses, b)
			}
		}
		// A cluster on another's servers is most likely a copy of it, and its addresses say no more.
		if len(servers) > 0 {
			addresses = nil
		}
		blockers[i] = slices.Concat(servers, addresses)
	}
	return blockers
}

func clashBlocker(own, other Claim, accountedFor bool) plan.Blocker {
	b := plan.Blocker{Code: "address-in-use", Message: fmt.Sprintf("the cluster in %s has %s, and this one would have %s too", other.namespace, other.what, own.what)}
	if other.what == own.what {
		b.Message = fmt.Sprintf("the cluster in %s has %s too", other.namespace, own.what)
	}
	advice := "give this cluster its own"
	if own.host != "" {
		b.Code, advice = "host-in-use", "remove the host there first, and add it here in a later apply"
		b.Message = fmt.Sprintf("the host %s has the %s of the host %s in %s, and provisioning it would wipe that server", own.host, own.what, other.host, other.namespace)
	}
	b.Message += ": " + advice
	if !accountedFor {
		b.Message += ". If you renamed that directory, give it its name back, or `coppice delete` that cluster first"
	}
	if !own.anywhere {
		b.Message += ". If their networks never meet, list both clusters under separate_networks in coppice.yaml"
	}
	return b
}
