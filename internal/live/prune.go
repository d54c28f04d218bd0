package live

import (
	"context"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// pruned lists what goes from the inventory of a Kustomization or a
// HelmRelease, and from those of the ones that go with it.
func (rd *reader) pruned(ctx context.Context, owner *unstructured.Unstructured, stays func(plan.Ref) bool) ([]plan.Ref, error) {
	entries, err := release.Inventory(owner)
	if err != nil {
		return nil, err
	}
	_, remote, _ := unstructured.NestedMap(owner.Object, "spec", "kubeConfig")
	var refs []plan.Ref
	for _, entry := range entries {
		ref := plan.RefOf(entry)
		if stays(ref) {
			continue
		}
		if remote {
			// It is on another cluster, so nothing that would spare it can be seen from here.
			refs = append(refs, ref)
			continue
		}
		o, err := kube.Find(ctx, rd.api, entry.GroupVersionKind(), client.ObjectKeyFromObject(entry))
		if err != nil {
			return nil, err
		}
		if o == nil || !deletes(owner, o) {
			continue
		}
		refs = append(refs, ref)
		if ref.Group == kustomizev1.GroupVersion.Group && plan.Prunes(o, nil) || ref.Group == helmv2.GroupVersion.Group && !kube.Suspended(o) {
			inner, err := rd.pruned(ctx, o, stays)
			if err != nil {
				return nil, err
			}
			refs = append(refs, inner...)
		}
	}
	return refs, nil
}

// deletes reports whether an owner would really delete an object of its inventory.
func deletes(owner, o *unstructured.Unstructured) bool {
	if owner.GetKind() == helmv2.HelmReleaseKind {
		// Helm does not mark, and never deletes, the CRDs in a chart's crds folder.
		return o.GetAnnotations()["meta.helm.sh/release-name"] != "" && o.GetAnnotations()["helm.sh/resource-policy"] != "keep"
	}
	labels := o.GetLabels()
	return !plan.Spared(o) && labels[kustomizev1.GroupVersion.Group+"/name"] == owner.GetName() &&
		labels[kustomizev1.GroupVersion.Group+"/namespace"] == owner.GetNamespace()
}
