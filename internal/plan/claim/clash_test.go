package claim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheIndexOfClaimsAgreesWithComparingEachPair(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	networks := map[string]string{"0": "north", "1": "north", "2": "south"}
	for range 2000 {
		claims := make([]Claim, 6)
		for i := range claims {
			first := 'a' + random.Int32N(12)
			claims[i] = Claim{first: string(first), last: string(first + random.Int32N(5)), namespace: fmt.Sprint(random.IntN(4))}
		}
		own, others := claims[0], claims[1:]
		want := slices.ContainsFunc(others, func(c Claim) bool {
			ours, theirs := networks[own.namespace], networks[c.namespace]
			return c.namespace != own.namespace && c.first <= own.last && own.first <= c.last && (ours == "" || theirs == "" || ours == theirs)
		})
		if got := indexClaims(others, networks).rival(own); (got != nil) != want {
			t.Fatalf("%+v among %+v: got %+v", own, others, got)
		}
	}
}
