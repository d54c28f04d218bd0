package plan

import (
	"cmp"
	"maps"
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// ipPool is one of Metal3's IPPools, as the change leaves it. A host's claim is named HOST-POOL.
type ipPool struct {
	name   string
	ranges []addressRange
	// reserved and held have the address that is kept for each claim, and the one that it has now.
	reserved, held map[string]netip.Addr
	// edited is set when the change gives an existing pool other ranges or reservations.
	edited bool
}

type addressRange struct{ start, end netip.Addr }

// readIPPool interprets an IPPool. was is the same before the change, or nil.
func readIPPool(will, was *unstructured.Unstructured) ipPool {
	addresses := func(o *unstructured.Unstructured, path ...string) map[string]netip.Addr {
		byClaim := map[string]netip.Addr{}
		texts, _, _ := unstructured.NestedStringMap(o.Object, path...)
		for claim, text := range texts {
			if address, err := netip.ParseAddr(text); err == nil {
				byClaim[claim] = address
			}
		}
		return byClaim
	}
	pool := ipPool{name: will.GetName(), reserved: addresses(will, "spec", "preAllocations")}
	for _, r := range release.Maps(will.Object, "spec", "pools") {
		start, _ := netip.ParseAddr(release.Text(r, "start")) // a range without one is open
		end, _ := netip.ParseAddr(release.Text(r, "end"))
		pool.ranges = append(pool.ranges, addressRange{start: start, end: end})
	}
	if was != nil {
		pool.held = addresses(was, "status", "indexes")
		pool.edited = !maps.Equal(pool.reserved, addresses(was, "spec", "preAllocations")) || !rollout.Equal(rollout.Field(was, "spec.pools"), rollout.Field(will, "spec.pools"))
	}
	return pool
}

func (ip ipPool) claimOf(host string) string { return host + "-" + ip.name }

func (ip ipPool) hostOf(claim string) string { return strings.TrimSuffix(claim, "-"+ip.name) }

func (ip ipPool) contains(address netip.Addr) bool {
	return slices.ContainsFunc(ip.ranges, func(r addressRange) bool { return !address.Less(r.start) && (!r.end.IsValid() || !r.end.Less(address)) })
}

// size counts the addresses of the ranges, or returns nil if one is open.
func (ip ipPool) size() *big.Int {
	number := func(a netip.Addr) *big.Int { return new(big.Int).SetBytes(a.AsSlice()) }
	total := new(big.Int)
	for _, r := range ip.ranges {
		if !r.start.IsValid() || !r.end.IsValid() {
			return nil
		}
		total.Add(total, number(r.end)).Sub(total, number(r.start)).Add(total, big.NewInt(1))
	}
	return total
}

// holdsUnreserved reports whether a claim has an address now that is kept for nobody.
func (ip ipPool) holdsUnreserved(claim string) bool {
	address, holds := ip.held[claim]
	return holds && address != ip.reserved[claim] && !slices.Contains(slices.Collect(maps.Values(ip.reserved)), address)
}

// addressBlockers checks that each new machine gets an address from each of its IP pools, whichever host it gets.
// candidates is nil if the hosts are not known.
func (p *planner) addressBlockers(ipPools []*unstructured.Unstructured, candidates []candidate) {
	for _, o := range ipPools {
		ip := readIPPool(o, find(p.before.Objects, RefOf(o)))
		for _, claim := range slices.Sorted(maps.Keys(ip.held)) {
			if !ip.contains(ip.held[claim]) {
				p.block("address-in-use", p.where("cluster.capm3.networks"),
					"%s has the address %s, which the IPPool %s would no longer have, and Metal3 refuses that: keep it in the range", ip.hostOf(claim), ip.held[claim], ip.name)
			}
		}
		p.reservationBlockers(ip, candidates)
		p.shortageBlocker(ip, candidates)
	}
}

// draws reports whether the machines of a pool have an address from an IP pool.
func (p *planner) draws(pool string, ip ipPool) bool {
	if described := rollout.Find(p.new, pool); described != nil {
		return mentions(described.Template(dataTemplateKind), ip.name)
	}
	// A live cluster is read without the templates of a pool that goes. Its addresses are among those held.
	return !p.before.Live && mentions(rollout.Find(p.old, pool).Template(dataTemplateKind), ip.name)
}

// reservationBlockers finds an address that is kept for one host while another has it.
// The first host's machine would wait for it, and the other machine for that one.
func (p *planner) reservationBlockers(ip ipPool, candidates []candidate) {
	holders := map[netip.Addr]string{}
	for claim, address := range ip.held {
		holders[address] = ip.hostOf(claim)
	}
	for _, c := range candidates {
		address := ip.reserved[ip.claimOf(c.name)]
		holder, taken := holders[address]
		if !taken || holder == c.name || slices.ContainsFunc(candidates, func(other candidate) bool { return other.name == holder && other.vacating }) {
			continue
		}
		if !slices.ContainsFunc(p.takers(c), func(pool *rollout.Pool) bool { return p.draws(pool.Name, ip) }) {
			p.note("the address %s is reserved for host %s, and %s has it: no new machine can start on %[2]s until the machine on %[3]s has gone", address, c.name, holder)
			continue
		}
		p.block("address-in-use", p.whereKeys([]string{"cluster", "baremetal_hosts", c.name, "ip_preallocations"}),
			"the address %s is reserved for host %s, and %s has it, so a new machine on %[2]s would never start: reserve a free address, or first move %[3]s to another one",
			address, c.name, holder)
	}
}

// shortageBlocker counts the addresses that are reserved for no host against the most machines that may need one.
func (p *planner) shortageBlocker(ip ipPool, candidates []candidate) {
	users := slices.DeleteFunc(slices.Clone(p.out.Pools), func(out Pool) bool { return !p.draws(out.Name, ip) })
	size := ip.size()
	if size == nil || !ip.edited && !slices.ContainsFunc(users, func(out Pool) bool { return out.Create+out.Replace > 0 }) {
		return
	}
	needed, reserved := p.unreservedNeed(ip, users, candidates), 0
	for _, address := range ip.reserved {
		if candidates != nil && ip.contains(address) {
			reserved++
		}
	}
	if size.Cmp(big.NewInt(int64(needed+reserved))) >= 0 {
		return
	}
	advice := "widen its range"
	for _, out := range users {
		if pool := rollout.Find(p.new, out.Name); withoutSurge(out, pool) != "" {
			advice = "widen its range, or let pool " + out.Name + " roll with " + withoutSurge(out, pool)
		}
	}
	if at := p.where("cluster.capm3.networks"); reserved == 0 {
		p.block("no-free-address", at, "the IPPool %s has %s addresses, and the change needs %d: %s", ip.name, size, needed, advice)
	} else {
		p.block("no-free-address", at, "the IPPool %s has %s addresses, of which ip_preallocations reserve %d, and the other hosts need %d: %s", ip.name, size, reserved, needed, advice)
	}
}

// unreservedNeed returns how many addresses that are reserved for no host may be in use at once.
func (p *planner) unreservedNeed(ip ipPool, users []Pool, candidates []candidate) (needed int) {
	hasOwn, lacksOwn := newSeating(), newSeating()
	peak, staying := map[string]int{}, map[string]int{}
	// others are the claims that have an address, and are not those of the pools' machines.
	others := maps.Clone(ip.held)
	for _, out := range users {
		pool := rollout.Find(p.new, out.Name)
		peak[out.Name], staying[out.Name] = out.Size-out.Create+spare(out, pool), out.Size-out.Create-out.Replace
		if out.Action == Delete {
			// Its machines go last of all.
			peak[out.Name], staying[out.Name] = out.Delete, out.Delete
		}
		selects := selectorOf(cmp.Or(pool, rollout.Find(p.old, out.Name)))
		for _, c := range candidates {
			claim := ip.claimOf(c.name)
			carries := c.machine != nil && c.machine.Pool == out.Name
			if carries || c.vacating {
				delete(others, claim)
			}
			switch _, reserved := ip.reserved[claim]; {
			case !carries && !c.fits(out, selects):
			case !reserved || ip.holdsUnreserved(claim):
				lacksOwn.fits[out.Name] = append(lacksOwn.fits[out.Name], c.name)
			case !p.before.Live || carries && !slices.Contains(out.Machines, c.machine.Name):
				// Offline, a machine that stays is taken to be on such a host if it can be.
				hasOwn.fits[out.Name] = append(hasOwn.fits[out.Name], c.name)
			}
		}
	}
	for _, out := range users {
		if candidates == nil {
			needed += peak[out.Name]
		} else {
			needed += lacksOwn.seat(out.Name, peak[out.Name]-hasOwn.seat(out.Name, staying[out.Name]))
		}
	}
	for claim := range others {
		if ip.holdsUnreserved(claim) {
			needed++
		}
	}
	return needed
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
