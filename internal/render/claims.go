package render

import (
	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/values"
)

// checkClaims warns of a server or an address that two clusters have, once of each kind for
// a cluster. Networks that never meet may repeat addresses, so these are no errors.
func (s *Site) checkClaims(problems *values.Problems) {
	var claims []cluster.Claim
	for _, c := range s.Clusters {
		claims = append(claims, c.claims...)
	}
	warned := map[[2]string]bool{}
	for _, clash := range cluster.Clashes(claims) {
		own, other := clash.Claim, clash.Other
		about := [2]string{own.Owner, own.Part}
		switch {
		case warned[about]:
		case own.Host != "":
			problems.Warnf(own.Pos, "Keep each server in one cluster.",
				"the host %s of %s has the %s of a host of %s, and registering it would wipe that server", own.Host, own.Owner, own.Part, other.Owner)
		default:
			problems.Warnf(own.Pos, "Give each cluster addresses of its own, unless their networks never meet.",
				"%s of %s gives an address that %s has too, from %s", own.Path, own.Owner, other.Owner, other.Pos)
		}
		warned[about] = true
	}
}
