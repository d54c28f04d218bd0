package cluster

import (
	"net/netip"
	"slices"

	"coppice.dev/coppice/internal/values"
)

// Claim is something that can have only one owner: a BMC, a network card, or a range of addresses.
type Claim struct {
	// ID is the same however a BMC or a card is spelt. Without it, the claim is for the addresses from First to Last.
	ID          string
	First, Last netip.Addr

	// Host and Part are set for the BMC or a MAC address of a server.
	Host, Part string

	Owner string
	// Path and Pos are those of the value that makes the claim.
	Path string
	Pos  values.Position
}

// Clash is a claim to something that another owner has.
type Clash struct{ Claim, Other Claim }

// Claim records that the value at a place claims something.
func (p Place) Claim(c Claim) {
	c.Path, c.Pos = p.path().String(), p.position()
	p.build.claims = append(p.build.claims, c)
}

// ClaimAddress is Claim, for one address. It passes over text that is none.
func (p Place) ClaimAddress(text string) {
	if address, err := netip.ParseAddr(text); err == nil {
		p.Claim(Claim{First: address, Last: address})
	}
}

// Clashes returns the claims that meet one of another owner's. Of each two, the later in the list is blamed.
func Clashes(claims []Claim) []Clash {
	var clashes []Clash
	meet := func(i, j int) {
		if claims[i].Owner != claims[j].Owner {
			clashes = append(clashes, Clash{Claim: claims[max(i, j)], Other: claims[min(i, j)]})
		}
	}
	var ranges []int
	first := map[string]int{}
	for i, c := range claims {
		if c.ID == "" {
			ranges = append(ranges, i)
		} else if j, taken := first[c.ID]; taken {
			meet(i, j)
		} else {
			first[c.ID] = i
		}
	}
	slices.SortStableFunc(ranges, func(i, j int) int { return claims[i].First.Compare(claims[j].First) })
	// In that order, a range that meets any before it meets the one that reaches furthest.
	furthest := -1
	for _, i := range ranges {
		if furthest >= 0 && !claims[furthest].Last.Less(claims[i].First) {
			meet(i, furthest)
		}
		if furthest < 0 || claims[furthest].Last.Less(claims[i].Last) {
			furthest = i
		}
	}
	return clashes
}
