package plan

import (
	"fmt"
	"maps"
	"math/big"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
)

// addressBlockers checks that each of Metal3's IP pools has an address for every machine, and for a surge.
func (p *planner) addressBlockers(ipPools []*unstructured.Unstructured) {
	for _, ipPool := range ipPools {
		needed, grows := 0, false
		for _, out := range p.out.Pools {
			pool := rollout.Find(p.new, out.Name)
			if pool == nil || !mentions(pool.Template("Metal3DataTemplate"), ipPool.GetName()) {
				continue
			}
			needed += out.Size - out.Create + spare(out, pool)
			grows = grows || spare(out, pool) > 0 || out.Replace > 0
		}
		if have := capacity(ipPool); grows && have != nil && have.Cmp(big.NewInt(int64(needed))) < 0 {
			p.block("no-free-address", p.where("cluster.capm3.networks"), "the IPPool %s has %s addresses, and the change needs %d: widen its range, or roll with maxSurge 0", ipPool.GetName(), have, needed)
		}
	}
}

func mentions(template *unstructured.Unstructured, name string) bool {
	var in func(any) bool
	in = func(v any) bool {
		if fields, ok := v.(map[string]any); ok {
			v = slices.Collect(maps.Values(fields))
		}
		items, _ := v.([]any)
		text, _ := v.(string)
		return text == name || slices.ContainsFunc(items, in)
	}
	return template != nil && in(template.Object["spec"])
}

// capacity counts a pool's addresses, or returns nil if one of its ranges is open.
func capacity(ipPool *unstructured.Unstructured) *big.Int {
	number := func(a netip.Addr) *big.Int { return new(big.Int).SetBytes(a.AsSlice()) }
	total := new(big.Int)
	reserved, _, _ := unstructured.NestedStringMap(ipPool.Object, "spec", "preAllocations")
	ranges, _ := rollout.Field(ipPool, "spec.pools").([]any)
	for _, item := range ranges {
		r, _ := item.(map[string]any)
		start, startErr := netip.ParseAddr(fmt.Sprint(r["start"]))
		end, endErr := netip.ParseAddr(fmt.Sprint(r["end"]))
		if startErr != nil || endErr != nil {
			return nil
		}
		total.Add(total, number(end)).Sub(total, number(start)).Add(total, big.NewInt(1))
		maps.DeleteFunc(reserved, func(_, text string) bool {
			a, err := netip.ParseAddr(text)
			return err == nil && !a.Less(start) && !end.Less(a)
		})
	}
	return total.Add(total, big.NewInt(int64(len(reserved))))
}
