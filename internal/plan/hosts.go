package plan

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
)

const (
	hostKind          = "BareMetalHost"
	metalTemplateKind = "Metal3MachineTemplate"
)

// seating gives machines hosts. Metal3 picks at random among those that fit,
// so what counts is whether any seating exists.
type seating struct {
	// fits lists the hosts that each pool can have, and seated the pool on each host.
	fits   map[string][]string
	seated map[string]string
}

// seat finds n more hosts for a pool, moving others if need be, and returns how many it found.
func (s seating) seat(pool string, n int) int {
	found := 0
	for found < n && s.move(pool, map[string]bool{}) {
		found++
	}
	return found
}

func (s seating) move(pool string, tried map[string]bool) bool {
	tried[pool] = true
	for _, displace := range []bool{false, true} {
		for _, host := range s.fits[pool] {
			if other := s.seated[host]; other == "" || displace && !tried[other] && s.move(other, tried) {
				s.seated[host] = pool
				return true
			}
		}
	}
	return false
}

// spare returns how many hosts a pool needs beyond those that it has.
func spare(out Pool, pool *rollout.Pool) int {
	if pool == nil {
		return 0
	}
	if _, down := pool.Pace(); out.Replace > 0 && down == 0 && out.Delete == 0 {
		return out.Create + 1
	}
	return out.Create
}

// hostBlockers checks that bare metal has the hosts and the addresses for the change.
func (p *planner) hostBlockers() {
	after := clusterObjects(p.after.Units)
	hosts := slices.Concat(allOfKind(after, hostKind), p.before.ForeignHosts)
	kept := map[string]bool{}
	for _, host := range hosts {
		kept[host.GetName()] = true
	}
	removed := slices.DeleteFunc(allOfKind(p.before.Objects, hostKind), func(old *unstructured.Unstructured) bool { return kept[old.GetName()] })
	if kindOf(after, metalTemplateKind) == nil {
		return
	}
	p.addressBlockers(allOfKind(after, "IPPool"))
	if len(hosts)+len(removed) == 0 && !p.before.Live {
		// The hosts are someone else's, and only a live plan can see them.
		return
	}
	s := seating{fits: map[string][]string{}, seated: map[string]string{}}
	candidates := p.candidates(hosts)
	for _, out := range p.out.Pools {
		selects := selectorOf(cmp.Or(rollout.Find(p.new, out.Name), rollout.Find(p.old, out.Name)))
		for _, host := range candidates {
			if host.fits(out, selects) {
				s.fits[out.Name] = append(s.fits[out.Name], host.name)
			}
		}
	}
	// First the machines that there are. Those of a deleted pool go last of all.
	short := map[string]int{}
	for _, out := range p.out.Pools {
		staying := out.Size - out.Create
		if out.Action == Delete {
			staying = out.Delete
		}
		short[out.Name] = staying - s.seat(out.Name, staying)
	}
	for i := range p.out.Pools {
		out := &p.out.Pools[i]
		if needed := spare(*out, rollout.Find(p.new, out.Name)); needed > 0 || out.Replace > 0 {
			trial := seating{fits: s.fits, seated: maps.Clone(s.seated)}
			out.Hosts = &Hosts{Needed: needed + short[out.Name], Free: trial.seat(out.Name, len(hosts))}
		}
	}
	p.removedHosts(removed, short)
	for _, out := range p.out.Pools {
		if out.Hosts == nil {
			continue
		}
		if found := s.seat(out.Name, out.Hosts.Needed); found < out.Hosts.Needed {
			otherwise := "make the pool smaller"
			if spare(out, rollout.Find(p.new, out.Name)) > out.Create {
				otherwise = "let it roll with maxSurge 0"
			}
			p.block("no-free-host", p.where("cluster.baremetal_hosts"),
				"pool %s needs %d more free hosts than match its selector and are left by the other pools: add hosts, or %s", out.Name, out.Hosts.Needed-found, otherwise)
		}
	}
}

func (p *planner) removedHosts(removed []*unstructured.Unstructured, short map[string]int) {
	const advice = "Take its machine away first, and remove the host in a later apply"
	tooFew := slices.ContainsFunc(p.out.Pools, func(out Pool) bool { return short[out.Name] > 0 })
	for _, host := range removed {
		switch {
		case rollout.Field(host, "spec.consumerRef") != nil:
			p.block("host-in-use", p.blame(edit(RefOf(host), "metadata.name")), "the host %s is in use, and the site no longer has it. %s", host.GetName(), advice)
		case !p.before.Live && tooFew:
			p.block("host-in-use", p.blame(edit(RefOf(host), "metadata.name")), "without the host %s there are too few for the machines, so a host in use would be removed. %s", host.GetName(), advice)
		case !p.before.Live:
			p.note("the host %s is removed. Only a live plan can tell whether it is in use, which would block the change", host.GetName())
		}
	}
}
