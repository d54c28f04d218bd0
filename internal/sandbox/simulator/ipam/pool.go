package ipam

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

// Pool is the spec of an IPPool.
type Pool struct {
	NamePrefix     string            `json:"namePrefix"`
	PreAllocations map[string]string `json:"preAllocations"`
	Ranges         []Range           `json:"pools"`
}

// Range is a run of addresses. A bound that is missing is the subnet's.
type Range struct {
	Start  string `json:"start"`
	End    string `json:"end"`
	Subnet string `json:"subnet"`
}

// ReadPool interprets an IPPool.
func ReadPool(object *unstructured.Unstructured) (Pool, error) {
	var fields struct {
		Spec Pool `json:"spec"`
	}
	err := simulator.Decode(object, &fields)
	return fields.Spec, err
}

func (r Range) first() netip.Addr {
	if start, err := netip.ParseAddr(r.Start); err == nil {
		return start
	}
	subnet, _ := netip.ParsePrefix(r.Subnet)
	return subnet.Masked().Addr().Next()
}

func (r Range) contains(address netip.Addr) bool {
	end, endErr := netip.ParseAddr(r.End)
	subnet, subnetErr := netip.ParsePrefix(r.Subnet)
	return address.IsValid() && r.first().IsValid() && !address.Less(r.first()) &&
		(endErr != nil || !end.Less(address)) && (subnetErr != nil || subnet.Contains(address))
}

// Contains reports whether an address lies in one of the pool's ranges.
func (p Pool) Contains(text string) bool {
	address, _ := netip.ParseAddr(text)
	return slices.ContainsFunc(p.Ranges, func(r Range) bool { return r.contains(address) })
}

// refusal is an error that the manager writes in a claim's status. It never tries such a claim again.
// Any other error it only logs, and tries again.
type refusal string

func (r refusal) Error() string { return string(r) }

// allocate returns the address for a claim, given those of the other claims.
func (p Pool) allocate(claim string, used map[string]string) (string, error) {
	taken := slices.Collect(maps.Values(used))
	if address, reserved := p.PreAllocations[claim]; reserved {
		if !p.Contains(address) {
			return "", refusal("the pre-allocated address is outside the pool")
		}
		if slices.Contains(taken, address) {
			return "", simulator.Pendingf("the pre-allocated address %s is in use", address)
		}
		return address, nil
	}
	taken = slices.AppendSeq(taken, maps.Values(p.PreAllocations))
	for _, r := range p.Ranges {
		for address := r.first(); r.contains(address); address = address.Next() {
			if !slices.Contains(taken, address.String()) {
				return address.String(), nil
			}
		}
	}
	return "", refusal("Exhausted IP Pools")
}
