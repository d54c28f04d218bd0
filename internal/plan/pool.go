package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
)

// verdict sorts the machines of a pool.
type verdict struct {
	current, outdated []rollout.Machine
	// fields are why the outdated ones are.
	fields []string
	err    error
}

func (p *planner) machines(pool string) []rollout.Machine {
	return slices.DeleteFunc(slices.Clone(p.before.Machines), func(m rollout.Machine) bool { return m.Pool != pool || m.Leaving })
}

func (p *planner) judge(pool *rollout.Pool, machines []rollout.Machine) verdict {
	var v verdict
	var fields []string
	for i, m := range machines {
		// Assumed machines differ in their settings at most, and a comparison is not cheap.
		if i == 0 || m.Object != nil || !rollout.Equal(m.Config, machines[i-1].Config) {
			var err error
			if fields, err = pool.Outdated(m, p.opts.Now); err != nil {
				v.err = err
			}
		}
		if len(fields) == 0 {
			v.current = append(v.current, m)
		} else {
			v.outdated, v.fields = append(v.outdated, m), append(v.fields, fields...)
		}
	}
	var superseded []rollout.Machine
	if v.current, superseded = rollout.Superseded(v.current); len(superseded) > 0 {
		v.outdated, v.fields = append(v.outdated, superseded...), append(v.fields, "MachineSet.metadata.name")
	}
	slices.Sort(v.fields)
	v.fields = slices.Compact(v.fields)
	return v
}

func (p *planner) pool(name string) Pool {
	before, after, machines := rollout.Find(p.old, name), rollout.Find(p.new, name), p.machines(name)
	out := Pool{Name: name, Action: None, Causes: []Cause{}}
	switch {
	case after == nil:
		out.Action, out.Delete, out.Machines = Delete, max(len(machines), before.Replicas), names(machines)
		p.explainSize(&out)
		return out
	case before == nil:
		out.Action, out.Size, out.Create = Create, after.Replicas, after.Replicas
		return out
	}

	v := p.judge(after, machines)
	out.Reasons = p.outdatedByController(&v, before, after)
	// A pool that was scaled down by hand still has the machines that the guard holds.
	out.Size, out.Create = after.Replicas, max(0, after.Replicas-max(before.Replicas, len(v.current)))
	out.Delete = max(0, before.Replicas-after.Replicas, len(v.current)-after.Replicas)
	if after.OnDelete() && len(v.outdated) > 0 {
		out.Outdated, out.Delete = len(v.outdated), max(out.Delete, len(machines)-after.Replicas)
		p.note("pool %s has the strategy OnDelete: each of its %d outdated machines is replaced when you delete it", name, len(v.outdated))
	} else {
		// A pool that shrinks drops its outdated machines first.
		going := len(machines) - min(len(v.current), after.Replicas)
		out.Replace, out.Machines = max(0, going-out.Delete), names(v.outdated)
	}
	switch {
	case out.Replace > 0:
		out.Action = Replace
		_, down := after.Pace()
		out.DownAtOnce = min(down, out.Replace)
	case out.Create+out.Delete > 0:
		out.Action = Scale
	case changedInPlace(before, after), p.hasSetToRestore(name):
		out.Action = Update
		p.noteBootstrapEdit(before, after)
	}
	underWay := p.underWay(before, machines)
	if out.Replace > 0 {
		if note := surplus(after, v); note != "" && out.Delete == 0 && p.before.Live {
			p.note("%s", note)
		}
		p.explainReplacement(&out, before, after, v, len(underWay) > 0)
		p.explainShrinking(&out)
	} else if out.Delete > 0 {
		p.explainSize(&out)
	}
	out.Rolling = slices.DeleteFunc(underWay, func(name string) bool { return slices.Contains(out.Machines, name) || p.isHeld(name) })

	p.brokenMachines(&out, before, after)

	staying := len(machines) - out.Replace - out.Delete
	if v.err != nil {
		out.uncertain(staying, v.err.Error())
	}
	if p.before.Live && out.Replace+out.Delete == 0 && after.NeedsConsentToUpdate(before) {
		out.uncertain(staying, "the guard cannot tell this update of the "+after.Owner.GetKind()+" from one that replaces machines")
	}
	p.foresee(&out, before, after, staying)
	p.expose(&out, staying, p.after.Providers)
	for _, d := range p.after.Doubts {
		if staying > 0 && (d.Pools == nil || slices.Contains(d.Pools, name)) {
			if out.uncertain(staying, d.Reason); d.Cause != nil {
				out.addCauses([]Cause{*d.Cause})
			}
		}
	}
	return out
}

// limitUntakenDoubts states the doubts that no pool does, since its machines go anyway. They may not go in turn, or not alone.
func (p *planner) limitUntakenDoubts() {
	for _, d := range p.after.Doubts {
		if !slices.ContainsFunc(p.out.Pools, func(pool Pool) bool { return slices.Contains(pool.Reasons, d.Reason) }) &&
			slices.ContainsFunc(p.out.Pools, func(pool Pool) bool {
				return pool.Replace+pool.Delete > 0 && (d.Pools == nil || slices.Contains(d.Pools, pool.Name))
			}) {
			p.out.AddLimits(Limit{Code: "beyond-rollout", MayHideChange: true, Message: "beside the rollout, " + d.Reason})
		}
	}
}

// foresee tells of a rollout by date that is still to come. Only the plan that sets the date needs consent to it.
func (p *planner) foresee(out *Pool, before, after *rollout.Pool, staying int) {
	date := after.Upcoming(p.opts.Now)
	switch when := date.UTC().Format(time.RFC3339); {
	case date.IsZero():
	case date.Equal(before.Upcoming(p.opts.Now)):
		p.note("pool %s has a rollout set for %s, which the guard will hold until an apply", after.Name, when)
	default:
		out.uncertain(staying, "the pool gets a rollout set for "+when+", which will replace the machines then")
	}
}

// underWay names the machines that the live pool is already replacing.
func (p *planner) underWay(live *rollout.Pool, machines []rollout.Machine) []string {
	if !p.before.Live || live.OnDelete() {
		return nil
	}
	outdated := names(p.judge(live, machines).outdated)
	if len(outdated) > 0 {
		p.note("pool %s is already rolling: %d of its machines are outdated", live.Name, len(outdated))
	}
	return outdated
}

func changedInPlace(before, after *rollout.Pool) bool {
	return !same(before.Owner, after.Owner) || slices.ContainsFunc(after.Templates, func(t *unstructured.Unstructured) bool {
		old := before.Template(t.GetKind())
		return old == nil || !same(old, t)
	})
}

// noteBootstrapEdit warns of a bootstrap template that changes under the same name.
func (p *planner) noteBootstrapEdit(before, after *rollout.Pool) {
	was, will := before.Template(before.Bootstrap.Kind), after.Template(after.Bootstrap.Kind)
	if was != nil && will != nil && was.GetName() == will.GetName() && !rollout.Equal(was.Object["spec"], will.Object["spec"]) {
		p.note("the %s of pool %s is edited in place, which replaces nothing and reaches only new machines", will.GetKind(), after.Name)
	}
}

// uncertain records that it cannot be told whether the machines that would stay do.
func (out *Pool) uncertain(staying int, reason string) {
	if staying <= 0 {
		return
	}
	out.Unknown, out.Reasons = staying, append(out.Reasons, reason)
	if out.Action != Replace {
		out.Action = Unknown
	}
}

func (p *planner) explainReplacement(out *Pool, before, after *rollout.Pool, v verdict, rolling bool) {
	for i := range p.before.History {
		if slices.ContainsFunc(v.outdated, func(m rollout.Machine) bool { return p.madeAt(m) == i }) {
			e, all := p.experiment(i, replacement(out.Name))
			out.addCauses(e.causes(all))
			p.noteImage(rollout.Find(e.try(nil).pools, out.Name), after)
		}
	}
	out.Reasons = append(out.Reasons, p.mends(after, v.outdated)...)
	fields := listFields(v.fields)
	switch live := before.Recipe(); {
	case len(out.Causes)+len(out.Reasons) > 0:
	case live.Same(after.Recipe()) && rolling:
		out.Reasons = append(out.Reasons, "a rollout is already under way, for "+fields)
	case len(p.before.History) == 0 && p.before.Live:
		out.Reasons = append(out.Reasons, "the machines differ in "+fields+". The cluster has no record of the values that made them, so no line can be blamed")
	case p.before.Live:
		out.Reasons = append(out.Reasons, "no value has changed, but the machines differ from the site in "+fields+": the live objects were edited by hand, and apply sets them back")
	default:
		out.Reasons = append(out.Reasons, "the objects differ in "+cmp.Or(listFields(live.Diff(after.Recipe())), fields))
	}
}

// madeAt returns the apply in the history that a machine dates from.
func (p *planner) madeAt(m rollout.Machine) int {
	i := len(p.before.History) - 1
	for i > 0 && slices.Contains(p.before.History[i].Earlier, m.Name) {
		i--
	}
	return i
}

func (p *planner) explainSize(out *Pool) {
	for i := len(p.before.History) - 1; i >= 0 && len(out.Causes) == 0; i-- {
		e, all := p.experiment(i, size(out.Name))
		out.addCauses(e.causes(all))
	}
	if len(out.Causes) == 0 {
		out.Reasons = append(out.Reasons, "no value has changed, but the live pool has more machines than the site describes")
	}
}

// explainShrinking says why a pool that is replaced also shrinks. That edit is
// no cause of the replacement, so it is not listed with those.
func (p *planner) explainShrinking(out *Pool) {
	if out.Delete == 0 {
		return
	}
	shrinking := Pool{Name: out.Name}
	p.explainSize(&shrinking)
	for _, c := range shrinking.Causes {
		shrinking.Reasons = append(shrinking.Reasons, fmt.Sprintf("the pool shrinks to %d, by %s at %s", out.Size, c.Value, c.Source))
	}
	out.Reasons = append(out.Reasons, shrinking.Reasons...)
}

func (out *Pool) addCauses(causes []Cause) {
	for _, c := range causes {
		if !slices.ContainsFunc(out.Causes, func(known Cause) bool { return known.Value == c.Value }) {
			out.Causes = append(out.Causes, c)
		}
	}
}

func names(machines []rollout.Machine) []string {
	var list []string
	for _, m := range machines {
		if m.Name != "" {
			list = append(list, m.Name)
		}
	}
	slices.Sort(list)
	return list
}

func listFields(fields []string) string {
	const most = 3
	if len(fields) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(fields[:most], ", "), len(fields)-most)
	}
	return strings.Join(fields, ", ")
}
