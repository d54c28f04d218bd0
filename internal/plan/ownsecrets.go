package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
)

// secrets judges the Secrets that coppice has applied itself, by the settings that Flux would go by.
func (r *remover) secrets(ctx context.Context) error {
	secrets, err := r.state.Secrets(ctx)
	if err != nil {
		return err
	}
	idle, units := r.next.release.Idle(), map[string]*unstructured.Unstructured{}
	for _, u := range r.state.Units() {
		units[u.GetName()] = u
	}
	judged := map[Ref]bool{}
	named := sync.OnceValue(func() map[string]bool {
		cluster, _ := r.next.release.Unit(release.ClusterUnit)
		return textsIn(cluster.Objects)
	})
	for _, secret := range secrets {
		ref, unit := secret.Ref(), secret.GetLabels()[release.UnitLabel]
		if unit == "" || idle[unit] || judged[ref] || r.gone[ref] || r.holder(ref) != "" {
			continue
		}
		judged[ref] = true
		old, next := units[unit], r.next.kustomizations[unit]
		pruned := Pruned{Ref: ref, Direct: true}
		switch {
		case Spared(secret.Unstructured):
			r.keep(unit, Kept{Ref: ref, How: Disown, Reason: "a label or an annotation on it forbids pruning"})
		case unit == release.ClusterUnit && named()[ref.Name]:
			r.keep(unit, Kept{Ref: ref, How: Disown, Reason: "the cluster still names it"})
		case unit == release.ClusterUnit || r.superseded(secret):
			r.add(unit, secret, pruned)
		case old == nil && next == nil && ref.Remote != "":
			// Its unit went with an earlier coppice, which deleted no Secret there. Nothing says whether it pruned.
		case unit == multusUnit:
			r.keep(unit, Kept{Ref: ref, How: Disown, Reason: multusStays})
		case (old != nil || next != nil) && !Prunes(old, next):
			r.keep(unit, Kept{Ref: ref, How: Disown, Reason: "its unit does not prune"})
		case r.generated(secret):
			r.add(unit, secret, pruned)
		default:
			pruned.Loss = "its content goes, and so does the copy in coppice-values"
			r.add(unit, secret, pruned)
		}
	}
	return r.secretEdits(ctx, secrets)
}

// secretEdits judges the Secrets that the release has against those that are there.
func (r *remover) secretEdits(ctx context.Context, secrets []Located) (err error) {
	existing := map[Ref]Located{}
	for _, secret := range secrets {
		existing[secret.Ref()] = secret
	}
	for _, will := range r.next.secrets {
		unit, was := r.next.unitOf(will.Ref()), existing[will.Ref()]
		if was.Unstructured != nil {
			r.judgeOwners(unit, was, will.Unstructured)
		} else if len(will.GetOwnerReferences()) > 0 {
			r.markUnread(unit, Unread{Ref: will.Ref(), Edit: "it may exist already, and is then written over"})
		}
		err = cmp.Or(err, r.judgeSecret(ctx, unit, was.Unstructured, will))
	}
	return err
}

// generated reports whether coppice made a Secret from values, and the user did not write it out.
func (r *remover) generated(secret Located) bool {
	return r.next.release.Salt.Named(secret.Unstructured) || release.Salt{}.Named(secret.Unstructured)
}

// superseded reports whether a Secret's place is taken by one that coppice made for other content, or with another salt.
func (r *remover) superseded(secret Located) bool {
	stem := func(o Located) Ref {
		ref := o.Ref()
		ref.Name = ref.Name[:strings.LastIndex(ref.Name, "-")+1]
		return ref
	}
	return slices.ContainsFunc(r.next.secrets, func(next Located) bool {
		name := secret.GetName()
		return stem(next) == stem(secret) && len(next.GetName()) == len(name) && r.generated(next) &&
			strings.Trim(strings.TrimPrefix(name, stem(secret).Name), "0123456789abcdef") == ""
	})
}

// deferSecrets leaves out the old Secrets of the unit cluster while machines
// that may need them remain. They would be a change in every plan until then.
func (p *planner) deferSecrets() {
	if len(p.before.Holds) == 0 && !slices.ContainsFunc(p.out.Pools, func(pool Pool) bool { return pool.Outdated > 0 }) {
		return
	}
	i := slices.IndexFunc(p.out.Units, func(u Unit) bool { return u.Name == release.ClusterUnit })
	if i >= 0 && len(p.out.Units[i].Pruned) > 0 && len(p.out.Units[i].Objects) == 0 && !slices.Contains(p.before.Unfinished, release.ClusterUnit) {
		p.out.Units = slices.Delete(p.out.Units, i, i+1)
	}
}
