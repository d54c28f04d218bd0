package forecast

import (
	"context"
	"slices"
	"strings"
	"sync"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// addRemovals adds what the units that change or go lose, as far as that needs consent, and their versions.
func (c *comparison) addRemovals(ctx context.Context, before *plan.Before, after []plan.Content) {
	before.Edited, before.Unread = map[string]*plan.UnitEdit{}, map[string][]plan.Unread{}
	var unbuilt []string
	for _, change := range c.changed {
		was, will := change.was, change.will
		if will != nil {
			plan.FindUnit(after, change.name).DeletesMore = plan.DeletesMore(was.objects(), will.Objects)
		}
		if was == nil {
			continue
		}
		// Helm deletes a Kustomization that gets another name.
		if will != nil && plan.RefOf(will.Kustomization) != plan.RefOf(was.Kustomization) {
			will = nil
		}
		from, to := was.forPlan(), will.forPlan()
		if will != nil && will.Failed {
			to.Objects = from.Objects
		}
		removal, err := plan.RemoveBuilt(ctx, from, to)
		if err != nil || !isKnown(was, will) {
			unbuilt = append(unbuilt, change.name)
		}
		name := was.Kustomization.GetName()
		unread := removal.Unread[name]
		if losesUnbuilt(was, will) {
			unread = append(unread, plan.Unread{Ref: plan.RefOf(was.Kustomization), Likely: true})
		}
		before.Edited[change.name] = removal.Edited[name]
		c.addLosses(before, change, removal.Pruned[name], unread)
	}
	if len(unbuilt) > 0 {
		c.unseen("unit-unbuilt", "these units change, and cannot be built from the checkout alone, so what Flux prunes of them is not known: %s", plan.Names(unbuilt))
	}
}

// limitOneShots names the running units that become one-shot. A later plan takes them for gone already.
func (c *comparison) limitOneShots(before []plan.Content) {
	known := c.old.OneShots()
	for _, name := range c.new.OneShots() {
		if plan.FindUnit(before, name) != nil && !slices.Contains(known, name) {
			c.unseen("one-shot-units", "the unit %s becomes one-shot, so the apply after this one removes it, and Flux may prune all that it has made", name)
		}
	}
}

// refuseContested blocks a unit that takes over another's Helm release or Kustomization.
func (c *comparison) refuseContested(before *plan.Before) {
	all := sync.OnceValue(func() map[string]*plan.Built {
		units, _ := c.new.Units() // buildChanged has reported an error
		built := map[string]*plan.Built{}
		for _, u := range units {
			built[u.Name] = (&builtUnit{u, c.new.Content(u)}).forPlan()
		}
		return built
	})
	for _, change := range c.changed {
		before.RefuseContested(change.name, change.was.forPlan(), change.will.forPlan(), all)
	}
}

// addLosses keeps what needs consent. No live plan reads a chart's objects either, so what is likely to lose some needs it too.
func (c *comparison) addLosses(before *plan.Before, change unitChange, pruned []plan.Pruned, unread []plan.Unread) {
	hide := c.secrets().Hide
	hideRef := func(ref plan.Ref) plan.Ref {
		ref.Name, ref.Namespace = hide(ref.Name), hide(ref.Namespace)
		return ref
	}
	for _, o := range unread {
		if o.Likely {
			stays := change.will != nil && !slices.ContainsFunc(pruned, func(p plan.Pruned) bool { return p.Ref == o.Ref })
			pruned = append(pruned, lossOf(o, stays))
		} else {
			before.Unread[change.name] = append(before.Unread[change.name], plan.Unread{Ref: hideRef(o.Ref), Edit: hide(o.Edit)})
		}
	}
	for _, o := range pruned {
		// The pools say what else becomes of the unit cluster.
		if !o.Grave || change.name == release.ClusterUnit && !o.Reinstalled {
			continue
		}
		o.Ref, o.With, o.Loss = hideRef(o.Ref), hideRef(o.With), hide(o.Loss)
		listed := before.Pruned[change.name]
		if i := slices.IndexFunc(listed, func(other plan.Pruned) bool { return other.Ref == o.Ref }); i < 0 {
			before.Pruned[change.name] = append(listed, o)
		} else if !listed[i].Grave {
			listed[i] = o
		}
	}
}

// lossOf words the loss of what an object has made. stays is set if the object itself does.
func lossOf(o plan.Unread, stays bool) plan.Pruned {
	const unread = ". That is not read, and may hold data"
	switch {
	case o.Edit != "":
		return plan.Pruned{Ref: o.Ref, Grave: true, Uncertain: true, Loss: "a part of what it has installed may go, since " + o.Edit + unread}
	case strings.HasSuffix(o.Group, ".fluxcd.io"):
		return plan.Pruned{Ref: o.Ref, Grave: true, Reinstalled: stays, Loss: "what it has installed goes too" + unread}
	}
	return plan.Pruned{Ref: o.Ref, Grave: true, Loss: "it asks for storage, which its operator may delete with it"}
}

// isKnown reports whether the checkout tells what becomes of the objects of a unit that stays.
func isKnown(was, will *builtUnit) bool {
	switch {
	case will == nil:
		return true
	case was.Unbuilt != will.Unbuilt:
		return false
	case !plan.Prunes(was.Kustomization, will.Kustomization) && !will.Spec.Force:
		return true
	case was.Foreign:
		// A folder can patch a third party's objects, and then may never build here.
		return was.Folder.Digest == will.Folder.Digest
	}
	return !was.Failed && (!will.Failed || !slices.ContainsFunc(was.Objects, plan.MayHoldData))
}

// losesUnbuilt reports whether Flux prunes objects that a unit's folder fetches, or that could not be built.
func losesUnbuilt(was, will *builtUnit) bool {
	if will == nil {
		return was.Failed && plan.Prunes(was.Kustomization, nil)
	}
	lostURL := slices.ContainsFunc(was.Fetched, func(url string) bool { return !slices.Contains(will.Fetched, url) })
	// A folder that does not build may not have been read to its end.
	return was.Foreign && was.Failed == will.Failed && (lostURL || !slices.Equal(was.Naming, will.Naming)) && plan.Prunes(was.Kustomization, will.Kustomization)
}
