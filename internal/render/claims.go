package render

import (
	"cmp"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

// checkClaims warns of a server or an address that two clusters have, once of each kind for
// a cluster. Only a plan can tell which of them is new, and blocks that one.
func (s *Site) checkClaims(problems *values.Problems) {
	var claims []cluster.Claim
	networks := s.Settings.SeparateNetworks.ByCluster()
	for _, c := range s.Clusters {
		claims = append(claims, c.claims...)
		networks[c.Name] = cmp.Or(networks[c.Namespace], networks[c.Name])
	}
	warned := map[[2]string]bool{}
	for _, clash := range cluster.Clashes(claims) {
		own, other := clash.Claim, clash.Other
		about := [2]string{own.Owner, own.Part}
		switch ours, theirs := networks[own.Owner], networks[other.Owner]; {
		case warned[about], ours != "" && theirs != "" && ours != theirs:
			continue
		case own.Host != "":
			problems.Warnf(own.Pos, "Keep each server in one cluster.",
				"the host %s of %s has the %s of a host of %s, and registering it would wipe that server", own.Host, own.Owner, own.Part, other.Owner)
		default:
			problems.Warnf(own.Pos, "Give each cluster addresses of its own, or list them under separate_networks in coppice.yaml if their networks never meet.",
				"%s of %s gives an address that %s has too, from %s", own.Path, own.Owner, other.Owner, other.Pos)
		}
		warned[about] = true
	}
}
