package plan

import (
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/rollout"
)

func TestOutcome(t *testing.T) {
	// A name in capitals is a machine that is being deleted.
	machines := func(names string) (list []rollout.Machine) {
		for _, name := range strings.Fields(names) {
			lower := strings.ToLower(name)
			list = append(list, rollout.Machine{Name: lower, UID: lower, Pool: "md0", Leaving: name != lower})
		}
		return list
	}
	for _, tc := range []struct {
		name          string
		pool          Pool
		before, after string
		want          string
	}{
		{"as planned", Pool{Replace: 2, Machines: []string{"a", "b"}}, "a b", "c d", "{[a b] [] []}"},
		{"one too many", Pool{Replace: 1, Machines: []string{"a"}}, "a b", "c d", "{[a] [b] []}"},
		{"another one instead", Pool{Replace: 1, Machines: []string{"a"}}, "a b", "a c", "{[] [b] [a]}"},
		{"one that is only going", Pool{}, "a b", "a B c", "{[] [b] []}"},
		{"one that was going already", Pool{}, "a B", "a c", "{[] [] []}"},
		{"any one of a shrinking pool", Pool{Delete: 1}, "a b c", "a c", "{[b] [] []}"},
		{"but not two", Pool{Delete: 1}, "a b c", "c d", "{[a] [b] []}"},
		{"any of an unknown pool", Pool{Unknown: 2}, "a b", "c d", "{[a b] [] []}"},
		{"one that a rollout under way took", Pool{Rolling: []string{"a", "b"}}, "a b", "b c", "{[a] [] []}"},
	} {
		tc.pool.Name = "md0"
		o := (&Cluster{Pools: []Pool{tc.pool}}).Outcome(machines(tc.before), machines(tc.after))
		if got := fmt.Sprint(o); got != tc.want || (o.Err() == nil) != strings.HasSuffix(tc.want, "[] []}") {
			t.Errorf("%s: got %s and %v, want %s", tc.name, got, o.Err(), tc.want)
		}
	}
}
