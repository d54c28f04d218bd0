package cluster

import (
	"math/rand/v2"
	"net/netip"
	"testing"
)

// Trying every two ranges is the reference.
func TestEveryOwnerOfAClashingRangeIsFound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	address := func(last int) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, byte(last)}) }
	overlap := func(a, b Claim) bool { return !a.Last.Less(b.First) && !b.Last.Less(a.First) }
	for range 500 {
		claims := make([]Claim, 6)
		for i := range claims {
			first := random.IntN(60)
			claims[i] = Claim{Owner: string(rune('a' + i)), First: address(first), Last: address(first + random.IntN(15))}
		}
		found := map[string]bool{}
		for _, clash := range Clashes(claims) {
			if !overlap(clash.Claim, clash.Other) || clash.Claim.Owner <= clash.Other.Owner {
				t.Fatalf("%v is no clash, or blames the earlier claim", clash)
			}
			found[clash.Claim.Owner], found[clash.Other.Owner] = true, true
		}
		for i, a := range claims {
			for _, b := range claims[:i] {
				if overlap(a, b) && (!found[a.Owner] || !found[b.Owner]) {
					t.Fatalf("%v and %v overlap, and only %v were named", a, b, found)
				}
			}
		}
	}
}
