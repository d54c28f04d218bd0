package plan

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// Unread is a chart, a third party's source or an operator's object that may take along what an offline plan cannot list.
type Unread struct {
	Ref
	// Edit says what changes in it. It is empty if all that it has made goes.
	Edit string
	// Likely is set when that is no mere doubt, and data may well be among it.
	Likely bool
}

// markUnread records that an offline plan cannot tell what goes with an object.
func (r *remover) markUnread(unit string, unread Unread) {
	if r.offline() && !slices.ContainsFunc(r.out.Unread[unit], func(known Unread) bool { return known.Ref == unread.Ref }) {
		r.out.Unread[unit] = append(r.out.Unread[unit], unread)
	}
}

// limitUnread says of which units the plan knows only a part.
func (p *planner) limitUnread() {
	var installing []string
	for _, u := range p.out.Units {
		var removed []string
		for _, o := range p.before.Unread[u.Name] {
			if o.Edit == "" {
				removed = append(removed, o.String())
				continue
			}
			p.out.AddLimits(Limit{Code: "content-unread", MayHideChange: true, Message: fmt.Sprintf(
				"unit %s may lose a part of what %s has made, since %s. That is not read, and may hold data", u.Name, o.Ref, o.Edit)})
		}
		if len(removed) > 0 {
			p.out.AddLimits(Limit{Code: "content-unread", MayHideChange: true, Message: fmt.Sprintf(
				"unit %s loses what %s has made. That is not read, and may hold data", u.Name, Names(removed))})
		}
		if e := p.before.Edited[u.Name]; e != nil && e.installs && u.Action == Update {
			installing = append(installing, u.Name)
		}
	}
	p.out.AddLimits(ForeignContent(installing)...)
}

// ForeignContent returns the limit of a plan that changes units whose content it does not read, if there are any.
func ForeignContent(units []string) []Limit {
	if len(units) == 0 {
		return nil
	}
	return []Limit{{Code: "foreign-content", Message: "the chart, third party's source or job of these units is not read, so what it adds or deletes is not listed: " + Names(units)}}
}

// mayOwnClaims reports whether an object is of a third party's kind, whose operator may have made claims for it.
func mayOwnClaims(ref Ref) bool {
	return ref.Namespace != "" && strings.Contains(ref.Group, ".") && !strings.HasSuffix(ref.Group, ".k8s.io") &&
		!strings.HasSuffix(ref.Group, ".fluxcd.io") && !strings.HasSuffix(ref.Group, "kyverno.io")
}

// volumeFields matches the fields by which an operator's object asks for volumes.
var volumeFields = regexp.MustCompile(`(?i)\b(\w*storage|storageClass(Name)?|\w*ClaimTemplates?|persistence|pvc):`)

func asksForVolumes(o *unstructured.Unstructured) bool {
	return mayOwnClaims(RefOf(o)) && volumeFields.MatchString(fmt.Sprint(o.Object["spec"]))
}

// MayHoldData reports whether data may go with an object.
func MayHoldData(o *unstructured.Unstructured) bool {
	ref := RefOf(o)
	return PrunedOf("", ref).Grave || isInstaller(ref) || asksForVolumes(o) || len(claimsOfSet(o)) > 0
}

// The keys of a chart's values or an operator's object, as they are commonly named.
var (
	dataKey     = regexp.MustCompile(`(?i)persist|storage|pvc|claim|crd`)
	classKey    = regexp.MustCompile(`(?i)storageClass`)
	switchKey   = regexp.MustCompile(`(?i)(enable|create|install|deploy)[^.]*$`)
	renamingKey = regexp.MustCompile(`(?i)((name|namespace)Override|existingClaim|claimName)$`)
)

// shedding returns the setting, if any, by whose edit a chart or an operator may delete something.
// likely is set when it is about volumes or CRDs, or gives objects other names.
func shedding(was, will map[string]any) (key string, likely bool) {
	before, after := rollout.Fields{}.Add("", was), rollout.Fields{}.Add("", will)
	for _, path := range before.Diff(after) {
		from, to := fmt.Sprint(before[path]), fmt.Sprint(after[path])
		// What is not set may be either.
		switchedOff := from == "true" && to != "true" || to == "false" && from != "false"
		_, isList := before[path].([]any)
		_, notNumber := resource.ParseQuantity(to)
		ofData := dataKey.MatchString(path) && !classKey.MatchString(path)
		switch {
		case renamingKey.MatchString(path), switchedOff && ofData && switchKey.MatchString(path):
			return path[1:], true
		case key != "":
		case switchedOff && switchKey.MatchString(path), ofData && notNumber != nil && to != "true", isList && volumeFields.MatchString(from):
			key = path[1:]
		}
	}
	return key, false
}

// shed judges an edit of a chart's values, by which Helm may delete some of its objects.
func (r *remover) shed(ctx context.Context, unit string, was Located, will *unstructured.Unstructured) error {
	key, likely := shedding(release.Map(was.Object, "spec", "values"), release.Map(will.Object, "spec", "values"))
	edit := "its value " + key + " changes"
	if key == "" && specDiffers(was.Unstructured, will, "postRenderers") && dropsOrRenames(was.Unstructured, will) {
		key, edit, likely = "postRenderers", "a post-renderer that drops or renames objects changes", true
	}
	if key == "" {
		return nil
	}
	r.markUnread(unit, Unread{Ref: was.Ref(), Edit: edit, Likely: likely})
	return r.doubt(ctx, unit, was, edit, func(ref Ref) bool {
		return !r.offline() && (ref.GroupKind() != crdKind || strings.Contains(strings.ToLower(key), "crd") || key == "postRenderers")
	})
}

func dropsOrRenames(charts ...*unstructured.Unstructured) bool {
	return slices.ContainsFunc(charts, func(o *unstructured.Unstructured) bool {
		return slices.ContainsFunc(release.Maps(o.Object, "spec", "postRenderers"), func(renderer map[string]any) bool {
			return slices.ContainsFunc(release.Maps(renderer, "kustomize", "patches"), func(patch map[string]any) bool {
				return renaming.MatchString(release.Text(patch, "patch"))
			})
		})
	})
}

// doubt asks for consent to those of an owner's objects that hold data, and that an edit may delete.
func (r *remover) doubt(ctx context.Context, unit string, owner Located, edit string, chosen func(Ref) bool) error {
	entries, err := r.inventory(owner, owner.Unstructured)
	if err != nil {
		return err
	}
	for _, ref := range entries {
		if !PrunedOf("", ref).Grave || r.gone[ref] || !chosen(ref) {
			continue
		}
		o, err := r.state.Find(ctx, ref)
		if err != nil {
			return err
		}
		if o != nil && r.state.Owns(owner, o) {
			r.add(unit, Located{o, ref.Remote}, Pruned{Ref: ref, Uncertain: true, Loss: fmt.Sprintf("%s may drop it, since %s", owner.Ref(), edit)})
		}
	}
	return nil
}

// judgeOperators judges an edit of an operator's object that asks for volumes.
func (r *remover) judgeOperators(unit string, was Located, will *unstructured.Unstructured, force bool) {
	if !asksForVolumes(was.Unstructured) || !specDiffers(was.Unstructured, will) {
		return
	}
	if key, _ := shedding(release.Map(was.Object, "spec"), release.Map(will.Object, "spec")); key != "" {
		r.markUnread(unit, Unread{Ref: was.Ref(), Edit: "spec." + key + " changes"})
	} else if force {
		r.markUnread(unit, Unread{Ref: was.Ref(), Edit: "it has force, so Flux deletes it if its operator refuses the edit"})
	}
}
