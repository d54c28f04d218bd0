package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

// UnitEdit is what an apply does to the objects that a unit keeps, judged by what the unit declares.
type UnitEdit struct {
	versions []VersionChange
	refused  []refusal
	// unknown says what could not be judged.
	unknown []string
	// order is when the unit changes, if machines do too.
	order release.Order
}

// refusal is a change that the API server or the unit's software would not take.
type refusal struct {
	code, message string
	// value is the new one, by which the edit is found. It is never shown.
	value string
}

// judgeInstaller judges an object that may install a chart, a source or a provider.
func (e *UnitEdit) judgeInstaller(was, will side, rules release.Upgrade) error {
	isChart := will.Ref().GroupKind() == helmReleaseKind
	change, err := versionChange(was, will)
	if err != nil {
		return err
	}
	if change != nil && !slices.Contains(e.versions, *change) {
		e.versions = append(e.versions, *change)
		// Another chart has versions of its own.
		if chartPath(was.Unstructured) == chartPath(will.Unstructured) {
			e.judgeStep(*change, rules)
		}
	}
	raised := slices.ContainsFunc(rules.RaisedAfter, func(path string) bool {
		from, fromErr := strconv.Atoi(fmt.Sprint(valueAt(release.Map(was.Object, "spec", "values"), path)))
		to, toErr := strconv.Atoi(fmt.Sprint(valueAt(release.Map(will.Object, "spec", "values"), path)))
		return fromErr == nil && toErr == nil && to > from
	})
	if raised || change != nil && rules.Order == release.AfterMachines {
		e.order = release.AfterMachines
	}
	if isChart && chartPath(was.Unstructured) == chartPath(will.Unstructured) {
		e.judgeValues(was.Unstructured, will.Unstructured, rules)
	}
	return nil
}

// editOf returns the record of a unit's edits.
func (r *remover) editOf(u release.Unit) *UnitEdit {
	if r.out.Edited[u.Name] == nil {
		r.out.Edited[u.Name] = &UnitEdit{}
	}
	return r.out.Edited[u.Name]
}

func (r *remover) offline() bool {
	_, is := r.state.(assumed)
	return is
}

// judged reports whether judgeEdit needs an object of a unit that is verbatim. A live plan dry-runs those.
func (r *remover) judged(u release.Unit, o *unstructured.Unstructured) bool {
	return r.offline() || o.GroupVersionKind().Group == operatorGroup ||
		slices.ContainsFunc(slices.Collect(maps.Values(u.Upgrade.Immutable)), func(rule release.Immutable) bool { return rule.Kind == o.GetKind() })
}

// judgeEdit records the versions of an object that is updated in place, and what cannot change in it.
func (r *remover) judgeEdit(ctx context.Context, u release.Unit, was, will Located) error {
	e := r.editOf(u)
	now := func(ref Ref) (*unstructured.Unstructured, error) { return r.state.Find(ctx, ref) }
	next := func(ref Ref) (*unstructured.Unstructured, error) {
		if source := r.next.find(ref); source != nil {
			return source, nil
		}
		return now(ref)
	}
	if err := e.judgeInstaller(side{was, now}, side{will, next}, u.Upgrade); err != nil {
		return err
	}
	if err := r.keepBalancers(ctx, e, was, will); err != nil {
		return err
	}
	suspects := immutableEdits(was.Unstructured, will.Unstructured)
	switch {
	case r.unassisted && len(suspects) > 0:
		e.unknown = append(e.unknown, fmt.Sprintf("%s of %s cannot change, so the unit fails unless a job deletes that object first", strings.Join(suspects, " and "), will.Ref()))
		return nil
	case r.offline():
		e.judgeDeclared(was, will, u.Upgrade, rollout.Equal)
		e.refuseFields(will.Ref().String(), suspects, will.Object, undoOrRename)
		return nil
	}
	e.judgeDeclared(was, will, u.Upgrade, covers)
	if u.Verbatim() || len(suspects) == 0 {
		return nil
	}
	// A live object has defaults that a rendered one lacks, so its API server decides.
	refused, err := r.state.Refuses(ctx, will)
	if refused {
		sure := slices.DeleteFunc(slices.Clone(suspects), func(field string) bool { return covers(valueAt(was.Object, field), valueAt(will.Object, field)) })
		if len(sure) > 0 {
			suspects = sure
		}
		e.refuseFields(will.Ref().String(), suspects, will.Object, undoOrRename)
	}
	return err
}

// unitEdits gives each unit that changes its versions and its place in the rollout, and blocks what it cannot change.
func (p *planner) unitEdits() {
	moves := len(p.old) > 0 && p.out.MovesMachines()
	for i := range p.out.Units {
		u := &p.out.Units[i]
		e := p.before.Edited[u.Name]
		if e == nil {
			continue
		}
		u.Versions = e.versions
		for _, text := range e.unknown {
			p.out.AddLimits(Limit{Code: "unit-unchecked", Message: fmt.Sprintf("unit %s: %s", u.Name, text)})
		}
		for _, r := range e.refused {
			b := Blocker{Code: r.code, Unit: u.Name, Message: fmt.Sprintf("unit %s: %s", u.Name, r.message)}
			if at := p.whereEdited(u.Name, r.value); !at.BuiltIn() {
				b.Source = at.String()
			}
			p.out.Blockers = append(p.out.Blockers, b)
		}
		if moves && u.Action == Update && !p.after.Idle[u.Name] {
			u.Order = e.order
		}
	}
}

// whereEdited returns the line of the edit that has most likely given a unit a value: the unit's own first, and the longest match.
func (p *planner) whereEdited(unit, value string) (at values.Position) {
	if len(p.before.History) == 0 {
		return p.where("units." + unit)
	}
	best := 0
	for _, c := range values.Diff(p.before.History[len(p.before.History)-1].Values, p.after.Values) {
		own, score := len(c.Path) > 1 && c.Path[0] == "units" && c.Path[1] == unit, 0
		if text := c.After.AsText(); text != "" && strings.Contains(value, text) && (own || c.Path[0] != "units") {
			score = 2 * len(text)
		}
		if own {
			score++
		}
		if score > best && !c.Where().BuiltIn() {
			best, at = score, c.Where()
		}
	}
	return at
}

// MovesMachines reports whether a machine of the cluster comes or goes, or may.
func (c Cluster) MovesMachines() bool {
	return slices.ContainsFunc(c.Pools, func(p Pool) bool { return p.Disrupts() || p.Create > 0 })
}
