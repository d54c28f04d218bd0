package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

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
	removed := slices.DeleteFunc(allOfKind(p.before.Objects, hostKind), func(old *unstructured.Unstructured) bool {
		return slices.ContainsFunc(hosts, func(h *unstructured.Unstructured) bool { return h.GetName() == old.GetName() })
	})
	if kindOf(after, metalTemplateKind) == nil {
		return
	}
	p.addressBlockers(allOfKind(after, "IPPool"))
	if len(hosts)+len(removed) == 0 && !p.before.Live {
		// The hosts are someone else's, and only a live plan can see them.
		return
	}
	s := seating{fits: map[string][]string{}, seated: map[string]string{}}
	for _, out := range p.out.Pools {
		for _, host := range hosts {
			if p.fits(out, host) {
				s.fits[out.Name] = append(s.fits[out.Name], host.GetName())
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
			p.block("no-free-host", p.where("cluster.baremetal_hosts"),
				"pool %s needs %d more free hosts than match its selector and are left by the other pools: add hosts, or let it roll with maxSurge 0", out.Name, out.Hosts.Needed-found)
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

// KeepHostsOf blocks the cluster from registering a server that an orphan still has, as when a directory is renamed.
func (c *Cluster) KeepHostsOf(orphan *Before, objects []*unstructured.Unstructured) {
	for _, host := range allOfKind(objects, hostKind) {
		address := rollout.Field(host, "spec.bmc.address")
		created := slices.ContainsFunc(c.Units, func(u Unit) bool {
			return slices.ContainsFunc(u.Objects, func(o Object) bool { return o.Ref == RefOf(host) && o.Action == Create })
		})
		if created && address != nil && slices.ContainsFunc(allOfKind(orphan.Objects, hostKind), func(h *unstructured.Unstructured) bool { return rollout.Field(h, "spec.bmc.address") == address }) {
			c.Blockers = append(c.Blockers, Blocker{Code: "host-in-use", Message: fmt.Sprintf(
				"the server of host %s still belongs to the cluster in %s: give that directory its name back, or `coppice delete` that cluster first", host.GetName(), orphan.Namespace)})
		}
	}
}

// fits reports whether a host can carry a machine of a pool once the change is made.
func (p *planner) fits(out Pool, host *unstructured.Unstructured) bool {
	if consumer, _ := rollout.Field(host, "spec.consumerRef.name").(string); consumer != "" {
		i := slices.IndexFunc(p.before.Machines, func(m rollout.Machine) bool {
			return m.Object != nil && m.Object.Spec.InfrastructureRef.Name == consumer
		})
		switch {
		case i < 0:
			return false
		case p.before.Machines[i].Leaving:
		case p.before.Machines[i].Pool != out.Name:
			if holder := p.out.pool(p.before.Machines[i].Pool); holder.Delete == 0 || holder.Action == Delete {
				return false
			}
		case !slices.Contains(out.Machines, p.before.Machines[i].Name) || out.Action == Delete:
			// A running machine keeps its host, whatever the labels say now.
			return true
		}
	} else if !usable(host) {
		return false
	}
	pool := cmp.Or(rollout.Find(p.new, out.Name), rollout.Find(p.old, out.Name))
	template := pool.Template(metalTemplateKind)
	return template != nil && selects(template, host)
}

func usable(host *unstructured.Unstructured) bool {
	for _, key := range []string{"capm3.metal3.io/unhealthy", "baremetalhost.metal3.io/paused", "baremetalhost.metal3.io/detached"} {
		if _, marked := host.GetAnnotations()[key]; marked {
			return false
		}
	}
	failure, _ := rollout.Field(host, "status.errorMessage").(string)
	return failure == "" && host.GetDeletionTimestamp() == nil && rollout.Field(host, "spec.externallyProvisioned") != true
}

// selects applies a template's host selector as Metal3 does.
func selects(template, host *unstructured.Unstructured) bool {
	const path = "spec.template.spec.hostSelector"
	have := labels.Set(host.GetLabels())
	wanted, _ := rollout.Field(template, path+".matchLabels").(map[string]any)
	for key, value := range wanted {
		if !have.Has(key) || have[key] != value {
			return false
		}
	}
	expressions, _ := rollout.Field(template, path+".matchExpressions").([]any)
	return !slices.ContainsFunc(expressions, func(item any) bool {
		e, _ := item.(map[string]any)
		choices, _, _ := unstructured.NestedStringSlice(e, "values")
		requirement, err := labels.NewRequirement(fmt.Sprint(e["key"]), selection.Operator(strings.ToLower(fmt.Sprint(e["operator"]))), choices)
		return err != nil || !requirement.Matches(have)
	})
}
