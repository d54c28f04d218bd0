package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// ErrNoCluster is the error of a State for a cluster that has not been created yet.
var ErrNoCluster = errors.New("there is no such Secret")

const unreadNote = "its cluster does not answer, so this plan cannot tell whether the API server there takes the changes to this and other units"

// edits judges the objects that a unit will apply over existing ones, whoever made those. Some edits delete things.
// old is the unit's Kustomization as it is, or nil.
func (r *remover) edits(ctx context.Context, u release.Unit, old *unstructured.Unstructured) error {
	changes := old == nil || !sameContent(old, r.next.kustomizations[u.Name])
	// The variables may have changed, or Flux may still be at an earlier release.
	unsettled := changes || u.Spec.PostBuild != nil || r.state.Unfinished(old)
	if u.Upgrade.Order == release.BeforeMachines {
		r.editOf(u).order = release.BeforeMachines
	}
	for _, will := range r.next.objects[u.Name] {
		ref := will.Ref()
		risky := mayDelete(u, will.Unstructured)
		r.markScaled(u.Name, will)
		// A live object can ask for force too. Where a unit is verbatim, the plan's dry run refuses such an edit.
		wanted := (risky || r.judged(u, will.Unstructured)) && ref.Remote == "" || unsettled && !u.Verbatim()
		// A cluster that is down must not keep a plan from being made, unless the plan may take something from it.
		needed := ref.Remote == "" || risky && changes
		if !wanted || !needed && r.unread[ref.Remote] {
			continue
		}
		o, err := r.state.Find(ctx, ref)
		if a, offline := r.state.(assumed); offline && o == nil && (risky || isOperators(ref)) {
			o, err = a.handedOver(ref)
		}
		if errors.Is(err, ErrNoCluster) || err != nil && !needed {
			r.unread[ref.Remote] = true
			if !errors.Is(err, ErrNoCluster) {
				r.editOf(u).unknown = append(r.editOf(u).unknown, unreadNote)
			}
			continue
		}
		if err == nil && o == nil {
			r.markTakenOver(u, will)
		} else if err == nil {
			err = r.edit(ctx, u, Located{o, ref.Remote}, will, forced(u, will.Unstructured) || forced(u, o))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mayDelete reports whether some edits of an object of a unit delete it, or other things.
func mayDelete(u release.Unit, o *unstructured.Unstructured) bool {
	return forced(u, o) || isInstaller(RefOf(o)) || dropsClaims(o) || RefOf(o).GroupKind() == volumeKind || RefOf(o).GroupKind() == crdKind || len(o.GetOwnerReferences()) > 0
}

// forced reports whether Flux deletes an object whose edit the API server refuses, to make it again.
func forced(u release.Unit, o *unstructured.Unstructured) bool {
	return u.Spec.Force || Marked(o, "force", kustomizev1.EnabledValue)
}

func (r *remover) edit(ctx context.Context, u release.Unit, was, will Located, force bool) error {
	unit := u.Name
	if isFrozen(will.Unstructured) || Ignored(was.Unstructured) && !r.offline() {
		return nil
	}
	r.markThawed(unit, was)
	r.judgeOwners(unit, was, will.Unstructured)
	if force {
		refused, err := r.state.Refuses(ctx, will)
		if err != nil {
			return err
		}
		if refused {
			return r.delete(ctx, unit, was, Pruned{Recreated: true})
		}
		r.markForced(unit, was, will.Unstructured)
	}
	if err := r.judgeEdit(ctx, u, was, will); err != nil {
		return err
	}
	r.markUnjudged(unit, was, will.Unstructured)
	switch was.Ref().GroupKind() {
	case helmReleaseKind:
		if err := r.reinstall(ctx, unit, was, will); err != nil {
			return err
		}
		return r.upgrade(ctx, unit, was, will)
	case kustomizationKind:
		return r.redirect(ctx, unit, was, will)
	case volumeKind:
		r.judgeReclaim(unit, was, will.Unstructured)
	case crdKind:
		r.judgeSchema(unit, was, will.Unstructured)
	}
	r.judgeOperators(unit, was, will.Unstructured)
	return r.scaleDown(ctx, unit, was, will.Unstructured)
}

// sameContent reports whether two Kustomizations of a unit that is not verbatim apply the same objects in the same way.
func sameContent(a, b *unstructured.Unstructured) bool {
	forces := func(o *unstructured.Unstructured) bool { return release.At(o.Object, "spec", "force") == true }
	return a.GetAnnotations()[release.ContentAnnotation] == b.GetAnnotations()[release.ContentAnnotation] && forces(a) == forces(b) &&
		!slices.ContainsFunc(
			[]string{"patches", "images", "targetNamespace", "namePrefix", "nameSuffix", "commonMetadata", "kubeConfig", "postBuild.substitute", "postBuild.substituteFrom"},
			func(field string) bool { return specDiffers(a, b, strings.Split(field, ".")...) })
}

func specDiffers(a, b *unstructured.Unstructured, field ...string) bool {
	return !rollout.Equal(release.At(release.Map(a.Object, "spec"), field...), release.At(release.Map(b.Object, "spec"), field...))
}

// dropsClaims reports whether an object is a StatefulSet that deletes the claims of the replicas that it loses.
func dropsClaims(o *unstructured.Unstructured) bool {
	return RefOf(o).GroupKind() == statefulSetKind &&
		release.Text(o.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
}

// scaleDown adds the claims of the replicas that such a StatefulSet loses.
func (r *remover) scaleDown(ctx context.Context, unit string, was Located, will *unstructured.Unstructured) error {
	if !dropsClaims(will) {
		return nil
	}
	var from, to appsv1.StatefulSet
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if err := errors.Join(convert(was.Object, &from), convert(will.Object, &to)); err != nil {
		return fmt.Errorf("unit %s: %s is not valid: %w", unit, was.Ref(), err)
	}
	// A number that the unit does not set stays as it was last scaled to.
	if to.Spec.Replicas == nil && slices.ContainsFunc(from.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "scale" }) {
		to.Spec.Replicas = from.Spec.Replicas
	}
	if from.Spec.Replicas == nil && to.Spec.Replicas != nil {
		r.markUnread(unit, Unread{Ref: was.Ref(), Edit: "it has whenScaled: Delete, and may have been scaled to more replicas than it now sets"})
	}
	claims, err := r.state.List(ctx, Ref{Kind: claimKind.Kind, Namespace: was.GetNamespace(), Remote: was.Remote})
	if r.offline() {
		// Another cluster's unit may have had it.
		claims = append(claims, claimsOfSet(was.Unstructured)...)
	}
	for _, o := range claims {
		claim := Located{o, was.Remote}
		if hasReplicaFor(&from, o.GetName()) && !hasReplicaFor(&to, o.GetName()) && !r.gone[claim.Ref()] {
			r.add(unit, claim, Pruned{Ref: claim.Ref(), Loss: fmt.Sprintf("its data goes, since %s loses that replica and has whenScaled: Delete", was.Ref())})
		}
	}
	return err
}

// ordinalsOf returns the number of a StatefulSet's first replica, and how many it has.
func ordinalsOf(set *appsv1.StatefulSet) (first, replicas int) {
	replicas = 1
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	if set.Spec.Replicas != nil {
		replicas = int(*set.Spec.Replicas)
	}
	return first, replicas
}

// hasReplicaFor reports whether a claim belongs to one of a StatefulSet's replicas.
func hasReplicaFor(set *appsv1.StatefulSet, claim string) bool {
	first, replicas := ordinalsOf(set)
	for _, template := range set.Spec.VolumeClaimTemplates {
		suffix, own := strings.CutPrefix(claim, template.Name+"-"+set.Name+"-")
		if ordinal, err := strconv.Atoi(suffix); own && err == nil && ordinal >= first && ordinal < first+replicas {
			return true
		}
	}
	return false
}
