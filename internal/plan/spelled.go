package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"coppice.dev/coppice/internal/release"
)

// claimsOfSet returns the claims that a StatefulSet has once it has settled. Any other object has none.
func claimsOfSet(o *unstructured.Unstructured) (claims []*unstructured.Unstructured) {
	if RefOf(o).GroupKind() != statefulSetKind {
		return nil
	}
	// Any field may be a variable without a value, so only the numbers are read, and count as their defaults then.
	var set appsv1.StatefulSet
	numbers := map[string]any{"replicas": release.At(o.Object, "spec", "replicas"), "ordinals": release.At(o.Object, "spec", "ordinals")}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(numbers, &set.Spec) != nil {
		set = appsv1.StatefulSet{}
	}
	// One claim is enough to need consent, and a mistyped number must not use up the memory.
	const most = 10000
	first, replicas := ordinalsOf(&set)
	for _, template := range release.Maps(o.Object, "spec", "volumeClaimTemplates") {
		for i := max(0, replicas-most); i < replicas; i++ {
			claims = append(claims, namedClaim(o.GetNamespace(), fmt.Sprintf("%s-%s-%d", release.Text(template, "metadata", "name"), o.GetName(), first+i)))
		}
	}
	return claims
}

// assumedClaims returns the claims that an object would own in a cluster.
func assumedClaims(o *unstructured.Unstructured) []*unstructured.Unstructured {
	if deletesClaims(o) {
		return claimsOfSet(o)
	}
	var claims []*unstructured.Unstructured
	for _, volume := range release.Maps(o.Object, "spec", "volumes") {
		if o.GetKind() == "Pod" && volume["ephemeral"] != nil {
			claims = append(claims, namedClaim(o.GetNamespace(), o.GetName()+"-"+release.Text(volume, "name")))
		}
	}
	return claims
}

func namedClaim(namespace, name string) *unstructured.Unstructured {
	claim := &unstructured.Unstructured{}
	claim.SetGroupVersionKind(claimKind.WithVersion("v1"))
	claim.SetNamespace(namespace)
	claim.SetName(name)
	return claim
}

// keepsOldClaims reports whether a StatefulSet would take along the claims of replicas that it no longer has.
func keepsOldClaims(o *unstructured.Unstructured) bool {
	return RefOf(o).GroupKind() == statefulSetKind && len(release.Maps(o.Object, "spec", "volumeClaimTemplates")) > 0 && deletesClaims(o) && !dropsClaims(o)
}

func deletesClaims(o *unstructured.Unstructured) bool {
	return release.Text(o.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
}

// spelledOut returns the objects in a HelmRelease's values whose removal needs consent. A chart takes such a list to install it.
func spelledOut(chart *unstructured.Unstructured, values any) (found []*unstructured.Unstructured) {
	if RefOf(chart).GroupKind() != helmReleaseKind {
		return nil
	}
	var search func(v any)
	search = func(v any) {
		switch v := v.(type) {
		case string:
			if strings.Contains(v, "apiVersion") {
				for _, o := range manifestsIn(v) {
					search(o.Object)
				}
			}
		case []any:
			for _, item := range v {
				search(item)
			}
		case map[string]any:
			o := &unstructured.Unstructured{Object: v}
			if o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
				for _, key := range slices.Sorted(maps.Keys(v)) {
					search(v[key])
				}
			} else if PrunedOf("", RefOf(o)).Grave && o.GetAnnotations()["helm.sh/resource-policy"] != "keep" {
				if o = o.DeepCopy(); RefOf(o).GroupKind() == claimKind && o.GetNamespace() == "" {
					o.SetNamespace(helmTargetOf(chart).namespace)
				}
				found = append(found, o)
			}
		}
	}
	search(values)
	return found
}

// dropFromValues adds the objects that leave a chart's values. Helm deletes them as it upgrades.
func (r *remover) dropFromValues(ctx context.Context, unit string, was, will Located, before, after []any) error {
	staying := spelledOut(will.Unstructured, after)
	dropped := slices.DeleteFunc(spelledOut(was.Unstructured, before), func(o *unstructured.Unstructured) bool { return find(staying, RefOf(o)) != nil })
	if len(dropped) == 0 {
		return nil
	}
	if len(spelledOut(was.Unstructured, release.Map(was.Object, "spec", "values"))) < len(spelledOut(was.Unstructured, before)) {
		// An offline plan's inventory lacks those of valuesFrom.
		r.markUnread(unit, Unread{Ref: was.Ref(), Edit: "objects leave its values", Likely: true})
	}
	return r.takeFrom(ctx, unit, was, func(ref Ref) bool {
		ref.Remote = ""
		return find(dropped, ref) != nil
	})
}
