package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
)

const (
	hostKind          = "BareMetalHost"
	metalTemplateKind = "Metal3MachineTemplate"
	dataTemplateKind  = "Metal3DataTemplate"
)

// seating gives machines hosts. Metal3 picks at random among those that fit,
// so what counts is whether any seating exists.
type seating struct {
	// fits lists the hosts that each pool can have, and seated the pool on each host.
	fits   map[string][]string
	seated map[string]string
}

func newSeating() seating { return seating{fits: map[string][]string{}, seated: map[string]string{}} }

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

// withoutSurge returns the settings with which a pool needs no spare to roll, or "" if it needs none or has no such settings.
func withoutSurge(out Pool, pool *rollout.Pool) string {
	switch {
	case spare(out, pool) == out.Create:
		return ""
	case out.Name != rollout.ControlPlane:
		return "maxSurge 0 and maxUnavailable 1"
	case out.Size >= rollout.LeastWithoutSurge:
		return "maxSurge 0"
	}
	return ""
}

// hostAdvice says how else a pool can get by, beside more hosts.
func hostAdvice(out Pool, pool *rollout.Pool) string {
	switch {
	case withoutSurge(out, pool) != "":
		return "add hosts, or let it roll with " + withoutSurge(out, pool)
	case out.Name != rollout.ControlPlane || out.Create > 0 && out.Size > 1:
		return "add hosts, or make the pool smaller"
	case spare(out, pool) > out.Create:
		return fmt.Sprintf("a control plane of %d is replaced only onto a spare host, so add one, give its labels to a host that another pool can do without, or undo the change", out.Size)
	}
	return "add hosts, or give its labels to a free one"
}

// hostBlockers checks that bare metal has the hosts, the hardware and the addresses for the change.
func (p *planner) hostBlockers() {
	after := clusterObjects(p.after.Units)
	hosts := slices.Concat(allOfKind(after, hostKind), p.before.ForeignHosts)
	kept := map[string]bool{}
	for _, host := range hosts {
		kept[host.GetName()] = true
	}
	old := allOfKind(p.before.Objects, hostKind)
	removed := slices.DeleteFunc(slices.Clone(old), func(old *unstructured.Unstructured) bool { return kept[old.GetName()] })
	if kindOf(after, metalTemplateKind) == nil {
		return
	}
	candidates := p.candidates(hosts)
	p.addressBlockers(allOfKind(after, "IPPool"), candidates)
	p.hardwareBlockers(candidates)
	p.movedSystems(candidates)
	p.limitRootHints(old, hosts)
	p.limitNewDisks(old, hosts)
	p.noteDroppedDisks(old, hosts)
	p.noteCleaning(old, hosts)
	if len(hosts)+len(removed) == 0 && !p.before.Live {
		// The hosts are someone else's, and only a live plan can see them.
		return
	}
	s := newSeating()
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
		short[out.Name] = out.seated() - s.seat(out.Name, out.seated())
	}
	for i := range p.out.Pools {
		out := &p.out.Pools[i]
		if needed := spare(*out, rollout.Find(p.new, out.Name)); needed > 0 || out.Replace > 0 {
			trial := seating{fits: s.fits, seated: maps.Clone(s.seated)}
			out.Hosts = &Hosts{Needed: needed + short[out.Name], Free: trial.seat(out.Name, len(hosts))}
		}
	}
	p.removedHosts(old, removed)
	for _, out := range p.out.Pools {
		if out.Hosts == nil {
			continue
		}
		if found := s.seat(out.Name, out.Hosts.Needed); found < out.Hosts.Needed {
			p.block("no-free-host", p.where("cluster.baremetal_hosts"),
				"pool %s needs %d more free hosts than match its selector and are left by the other pools: %s",
				out.Name, out.Hosts.Needed-found, hostAdvice(out, rollout.Find(p.new, out.Name)))
		}
	}
}

// seated counts the machines that a pool has now, and that need their hosts to the end of the apply.
func (p Pool) seated() int {
	if p.Action == Delete {
		return p.Delete
	}
	return p.Size - p.Create
}

// seatsAll reports whether the machines that there are can all be on some of the old side's hosts.
func (p *planner) seatsAll(hosts []*unstructured.Unstructured) bool {
	s := newSeating()
	for _, pool := range p.old {
		selects := selectorOf(pool)
		for _, host := range hosts {
			if selects(host.GetLabels()) {
				s.fits[pool.Name] = append(s.fits[pool.Name], host.GetName())
			}
		}
	}
	return !slices.ContainsFunc(p.old, func(pool *rollout.Pool) bool {
		machines := p.out.pool(pool.Name).seated()
		return s.seat(pool.Name, machines) < machines
	})
}

func (p *planner) removedHosts(old, removed []*unstructured.Unstructured) {
	const advice = "Take its machine away first, and remove the host in a later apply"
	// A host that the same change adds carries none of them, though it may be the same server under a new name.
	tooFew := len(removed) > 0 && !p.before.Live &&
		!p.seatsAll(slices.DeleteFunc(slices.Clone(old), func(host *unstructured.Unstructured) bool { return slices.Contains(removed, host) }))
	if len(removed) > 0 {
		p.note("with a host, Kubernetes also deletes any Secret that it named earlier and still owns. This plan does not list those")
	}
	kept := slices.Collect(maps.Values(sameServers(old, allOfKind(clusterObjects(p.after.Units), hostKind))))
	for _, host := range removed {
		switch {
		case rollout.Field(host, "spec.consumerRef") != nil:
			p.block("host-in-use", p.blame(edit(RefOf(host), "metadata.name")), "the host %s is in use, and the site no longer has it. %s", host.GetName(), advice)
		case rollout.Field(host, "spec.externallyProvisioned") == true && slices.Contains(kept, host):
			p.block("host-in-use", p.blame(edit(RefOf(host), "metadata.name")), "the host %s is externally provisioned, and under another name it would be switched off and may be wiped: keep its name", host.GetName())
		case tooFew:
			p.block("host-in-use", p.blame(edit(RefOf(host), "metadata.name")), "without the host %s there are too few for the machines, so a host in use would be removed. %s", host.GetName(), advice)
		case !p.before.Live:
			p.out.AddLimits(Limit{Code: "hosts-unread", Message: fmt.Sprintf(
				"the host %s is removed. Only a live plan can tell whether it is in use, which would block the change", host.GetName())})
		case keepsSystem(host):
			p.note("the host %s is switched off and removed. Its disks keep their data and the old system: erase them before the server is started again", host.GetName())
		}
	}
}
