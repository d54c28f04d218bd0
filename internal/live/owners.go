package live

import (
	"context"
	"fmt"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

var (
	kustomizationKind = schema.GroupKind{Group: kustomizev1.GroupVersion.Group, Kind: kustomizev1.KustomizationKind}
	helmReleaseKind   = schema.GroupKind{Group: helmv2.GroupVersion.Group, Kind: helmv2.HelmReleaseKind}
	clusterKind       = schema.GroupKind{Group: clusterv1.GroupVersion.Group, Kind: clusterv1.ClusterKind}
)

func refTo(kind schema.GroupKind, namespace, name string) plan.Ref {
	return plan.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}

// Owners knows who manages each Namespace, Cluster, Kustomization and HelmRelease of a management cluster.
type Owners struct {
	objects map[plan.Ref]*metav1.ObjectMeta
	// clusters are by namespace.
	clusters map[string][]plan.Ref
}

// ReadOwners lists each of those kinds once.
func ReadOwners(ctx context.Context, api client.Client) (*Owners, error) {
	o := &Owners{objects: map[plan.Ref]*metav1.ObjectMeta{}, clusters: map[string][]plan.Ref{}}
	for _, kind := range []schema.GroupKind{{Kind: "Namespace"}, clusterKind, kustomizationKind, helmReleaseKind} {
		served, err := servedAs(api, kind)
		if err != nil {
			return nil, err
		} else if served.Empty() {
			continue
		}
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(served.GroupVersion().WithKind(kind.Kind + "List"))
		if err := api.List(ctx, &list); err != nil {
			return nil, fmt.Errorf("cannot list %s objects: %w", kind.Kind, err)
		}
		for _, item := range list.Items {
			ref := refTo(kind, item.Namespace, item.Name)
			o.objects[ref] = &metav1.ObjectMeta{Labels: item.Labels, Annotations: item.Annotations}
			if kind == clusterKind {
				o.clusters[ref.Namespace] = append(o.clusters[ref.Namespace], ref)
			}
		}
	}
	return o, nil
}

// servedAs returns a kind with the version that the API server prefers, or nothing if it lacks the kind.
func servedAs(api client.Client, kind schema.GroupKind) (schema.GroupVersionKind, error) {
	mapping, err := api.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return schema.GroupVersionKind{}, nil
	} else if err != nil {
		return schema.GroupVersionKind{}, fmt.Errorf("cannot look up the kind %s: %w", kind, err)
	}
	return mapping.GroupVersionKind, nil
}

// Clusters returns the Clusters in a namespace.
func (o *Owners) Clusters(namespace string) []plan.Ref { return o.clusters[namespace] }

// ClusterIn returns the name of the Cluster in a namespace, or "" unless it has just one.
func (o *Owners) ClusterIn(namespace string) string {
	if clusters := o.clusters[namespace]; len(clusters) == 1 {
		return clusters[0].Name
	}
	return ""
}

// Sylva reports whether Sylva's chart is installed in a namespace.
func (o *Owners) Sylva(namespace string) bool {
	return o.objects[refTo(helmReleaseKind, namespace, "sylva-units")] != nil
}

// Unit reports whether a unit's name is taken in a namespace, and whether by a unit of coppice's.
func (o *Owners) Unit(namespace, name string) (taken, own bool) {
	found := o.objects[refTo(kustomizationKind, namespace, name)]
	return found != nil, found != nil && found.Labels[release.UnitLabel] == name && found.Labels[release.ClusterLabel] != ""
}

// Manager says what manages an object that exists, unless that is one of coppice's units or something that one installs.
// unmanaged is set if no Flux or Helm has marked it. One whose Kustomization is gone has neither: it is free to take.
func (o *Owners) Manager(ref plan.Ref) (manager string, unmanaged bool) {
	if o.objects[ref] == nil {
		return "", false
	}
	seen := map[plan.Ref]bool{}
	for at := ref; !seen[at]; {
		seen[at] = true
		parent, marked := o.parent(at)
		_, unit := o.Unit(parent.Namespace, parent.Name)
		switch chart := o.objects[at].Annotations["meta.helm.sh/release-name"]; {
		case marked && unit && parent.Kind == kustomizationKind.Kind:
			return "", false
		case !marked && manager == "" && chart != "":
			return "the Helm release " + chart, false
		case !marked:
			return manager, manager == ""
		case o.objects[parent] == nil:
			return manager, false
		case manager == "":
			manager = "the " + parent.String()
		}
		at = parent
	}
	return manager, false
}

// parent returns the Flux object that has applied another.
func (o *Owners) parent(ref plan.Ref) (plan.Ref, bool) {
	labels := o.objects[ref].Labels
	for _, kind := range []schema.GroupKind{helmReleaseKind, kustomizationKind} {
		if name := labels[kind.Group+"/name"]; name != "" {
			return refTo(kind, labels[kind.Group+"/namespace"], name), true
		}
	}
	return plan.Ref{}, false
}

// Infrastructure returns the objects that hold a server, an address or a name at a provider, whoever made them.
func Infrastructure(ctx context.Context, api client.Client) ([]*unstructured.Unstructured, error) {
	const providers = "infrastructure.cluster.x-k8s.io"
	var objects []*unstructured.Unstructured
	for _, kind := range []schema.GroupKind{
		{Group: "metal3.io", Kind: "BareMetalHost"}, {Group: "ipam.metal3.io", Kind: "IPPool"}, {Group: providers, Kind: "Metal3Cluster"},
		{Group: providers, Kind: "OpenStackCluster"}, {Group: providers, Kind: "DevCluster"}, {Group: providers, Kind: "DockerCluster"},
	} {
		served, err := servedAs(api, kind)
		if err != nil {
			return nil, err
		} else if served.Empty() {
			continue
		}
		found, err := kube.List(ctx, api, served)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}
