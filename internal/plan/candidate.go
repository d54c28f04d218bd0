package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// UnhealthyAnnotation keeps Metal3 from giving a host a machine. Retired is its value on a host
// that an apply was removing. The next apply lifts that, if the site has the host again.
const (
	UnhealthyAnnotation = "capm3.metal3.io/unhealthy"
	Retired             = "coppice is removing this host"
)

// candidate is a host that is free, or carries a machine of the cluster.
type candidate struct {
	name   string
	labels labels.Set
	// object is the host as the change leaves it. In a live plan it has its status.
	object *unstructured.Unstructured
	// vacating is set when its machine is being deleted already.
	vacating bool
	// machine is the one that it carries, unless that is leaving.
	machine *rollout.Machine
	// released is set when that machine's pool shrinks, and so may hand the host to another.
	released bool
}

func (p *planner) candidates(hosts []*unstructured.Unstructured) (found []candidate) {
	consumers := map[string]*rollout.Machine{}
	for i, m := range p.before.Machines {
		if m.Object != nil {
			consumers[m.Object.Spec.InfrastructureRef.Name] = &p.before.Machines[i]
		}
	}
	for _, host := range hosts {
		c, consumer := candidate{name: host.GetName(), labels: host.GetLabels(), object: host}, release.Text(host.Object, "spec", "consumerRef", "name")
		switch m := consumers[consumer]; {
		case consumer == "" && !usable(host), consumer != "" && m == nil:
			continue
		case consumer != "" && !m.Leaving:
			holder := p.out.pool(m.Pool)
			c.machine, c.released = m, holder.Delete > 0 && holder.Action != Delete
		case consumer != "":
			c.vacating = true
		}
		found = append(found, c)
	}
	return found
}

// fits reports whether the host can carry a machine of a pool once the change is made.
func (c candidate) fits(out Pool, selects func(labels.Set) bool) bool {
	switch {
	case c.machine == nil:
	case c.machine.Pool != out.Name:
		return c.released && selects(c.labels)
	case !slices.Contains(out.Machines, c.machine.Name) || out.Action == Delete:
		// A running machine keeps its host, whatever the labels say now.
		return true
	}
	return selects(c.labels)
}

// takers returns the pools whose new machines may get a host.
func (p *planner) takers(c candidate) (pools []*rollout.Pool) {
	for _, pool := range p.new {
		out := p.out.pool(pool.Name)
		if out.Create+out.Replace+out.Outdated > 0 && selectorOf(pool)(c.labels) && p.frees(c, out, pool) {
			pools = append(pools, pool)
		}
	}
	return pools
}

// frees reports whether a host may be free while a pool still has a machine to make.
func (p *planner) frees(c candidate, out Pool, pool *rollout.Pool) bool {
	if c.machine == nil || c.released {
		return true
	}
	holder := p.out.pool(c.machine.Pool)
	// A pool's only new machine has its host before the old one goes.
	_, down := pool.Pace()
	tooLate := holder.Action == Delete || holder.Name == out.Name && out.Replace == 1 && down == 0
	return holder.Outdated > 0 || slices.Contains(holder.Machines, c.machine.Name) && !tooLate
}

func usable(host *unstructured.Unstructured) bool {
	for _, key := range []string{UnhealthyAnnotation, "baremetalhost.metal3.io/paused", "baremetalhost.metal3.io/detached"} {
		if value, marked := host.GetAnnotations()[key]; marked && value != Retired {
			return false
		}
	}
	failure, _ := rollout.Field(host, "status.errorMessage").(string)
	return failure == "" && host.GetDeletionTimestamp() == nil && rollout.Field(host, "spec.externallyProvisioned") != true
}

// selectorOf returns a pool's host selector, as Metal3 applies it.
func selectorOf(pool *rollout.Pool) func(labels.Set) bool {
	nothing := func(labels.Set) bool { return false }
	template := pool.Template(metalTemplateKind)
	if template == nil {
		return nothing
	}
	selector := release.Map(template.Object, "spec", "template", "spec", "hostSelector")
	wanted, all := labels.Set{}, labels.NewSelector()
	for key, value := range release.Map(selector, "matchLabels") {
		wanted[key] = fmt.Sprint(value)
	}
	for _, e := range release.Maps(selector, "matchExpressions") {
		choices, _, _ := unstructured.NestedStringSlice(e, "values")
		requirement, err := labels.NewRequirement(fmt.Sprint(e["key"]), selection.Operator(strings.ToLower(fmt.Sprint(e["operator"]))), choices)
		if err != nil {
			return nothing
		}
		all = all.Add(*requirement)
	}
	equal, _ := labels.SelectorFromValidatedSet(wanted).Requirements() // such a selector always has them
	all = all.Add(equal...)
	return func(have labels.Set) bool { return all.Matches(have) }
}
