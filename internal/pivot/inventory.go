package pivot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/release"
)

// clusterctl's labels and annotations, which providers rely on.
const (
	discoveryLabel          = "clusterctl.cluster.x-k8s.io"
	moveLabel               = discoveryLabel + "/move"
	moveHierarchyLabel      = discoveryLabel + "/move-hierarchy"
	blockMoveAnnotation     = discoveryLabel + "/block-move"
	deleteForMoveAnnotation = discoveryLabel + "/delete-for-move"
)

// movableKind is a kind whose objects may move, with the labels of its CRD.
type movableKind struct {
	schema.GroupVersionKind
	labels map[string]string
}

// candidate is an object of a movable kind.
type candidate struct {
	*unstructured.Unstructured
	kindLabels map[string]string
}

func movableKinds(ctx context.Context, api client.Reader) ([]movableKind, error) {
	var crds apiextensionsv1.CustomResourceDefinitionList
	if err := api.List(ctx, &crds, client.HasLabels{discoveryLabel}); err != nil {
		return nil, fmt.Errorf("cannot list the providers' kinds: %w", err)
	}
	kinds := []movableKind{
		{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Secret"}},
		{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}},
	}
	for _, crd := range crds.Items {
		for _, v := range crd.Spec.Versions {
			if v.Storage {
				kinds = append(kinds, movableKind{schema.GroupVersionKind{Group: crd.Spec.Group, Version: v.Name, Kind: crd.Spec.Names.Kind}, crd.Labels})
			}
		}
	}
	return kinds, nil
}

// takeInventory returns the objects that move with a cluster: the Cluster first, and owners before what they own.
func takeInventory(ctx context.Context, api client.Reader, kinds []movableKind, cluster client.ObjectKey) ([]*unstructured.Unstructured, error) {
	var all []candidate
	for _, kind := range kinds {
		found, err := kube.List(ctx, api, kind.GroupVersionKind, client.InNamespace(cluster.Namespace))
		if err != nil {
			return nil, err
		}
		for _, o := range found {
			all = append(all, candidate{o, kind.labels})
		}
	}
	objects, err := ownersFirst(selectObjects(all, cluster.Name))
	if err != nil {
		return nil, err
	}
	// A kind without the label is skipped in silence, and its machines would be made again.
	for _, o := range objects {
		for _, ref := range references(o) {
			if !slices.ContainsFunc(objects, func(other *unstructured.Unstructured) bool {
				return other.GetKind() == ref.Kind && other.GetName() == ref.Name
			}) {
				return nil, fmt.Errorf("%s of %s would stay behind: its CRD needs the label %s", ref, identify(o), discoveryLabel)
			}
		}
	}
	if len(objects) == 0 || !isCore(objects[0], clusterv1.ClusterKind) {
		return nil, fmt.Errorf("the Cluster %s would stay behind: its CRD needs the label %s", cluster, discoveryLabel)
	}
	return objects, nil
}

// references returns the providers' objects that a Cluster or a Machine stands for.
func references(o *unstructured.Unstructured) []Object {
	if !isCore(o, clusterv1.ClusterKind, "Machine") {
		return nil
	}
	var refs []Object
	for _, path := range [][]string{{"spec", "controlPlaneRef"}, {"spec", "infrastructureRef"}, {"spec", "bootstrap", "configRef"}} {
		if ref, found, _ := unstructured.NestedStringMap(o.Object, path...); found {
			refs = append(refs, Object{Kind: ref["kind"], Name: ref["name"]})
		}
	}
	return refs
}

// selectObjects applies clusterctl's rules. It adds the Secrets of the cluster
// unit, which nothing owns but which the machines' configuration names.
func selectObjects(all []candidate, cluster string) []*unstructured.Unstructured {
	owned := map[types.UID][]candidate{}
	for _, c := range all {
		for _, owner := range c.GetOwnerReferences() {
			owned[owner.UID] = append(owned[owner.UID], c)
		}
	}
	inHierarchy := map[types.UID]bool{}
	var descend func(candidate)
	descend = func(c candidate) {
		if !inHierarchy[c.GetUID()] {
			inHierarchy[c.GetUID()] = true
			for _, child := range owned[c.GetUID()] {
				descend(child)
			}
		}
	}
	for _, c := range all {
		if c.isRoot(cluster) {
			descend(c)
		}
	}
	var selected []*unstructured.Unstructured
	for _, c := range all {
		ofClusterUnit := c.isSecret() && c.GetLabels()[release.UnitLabel] == release.ClusterUnit
		if inHierarchy[c.GetUID()] || c.labelled(moveLabel) || ofClusterUnit {
			selected = append(selected, c.Unstructured)
		}
	}
	return selected
}

// isRoot reports whether an object moves with all that descends from it.
func (c candidate) isRoot(cluster string) bool {
	if c.isSecret() && len(c.GetOwnerReferences()) == 0 {
		for _, purpose := range []string{"kubeconfig", "ca", "etcd", "sa", "proxy", "apiserver-etcd-client"} {
			if c.GetName() == cluster+"-"+purpose {
				return true
			}
		}
	}
	return isCore(c.Unstructured, clusterv1.ClusterKind, clusterv1.ClusterClassKind) ||
		c.GroupVersionKind().Group == "addons.cluster.x-k8s.io" || c.labelled(moveHierarchyLabel)
}

func (c candidate) isSecret() bool { return c.GetAPIVersion() == "v1" && c.GetKind() == "Secret" }

func (c candidate) labelled(label string) bool {
	_, onObject := c.GetLabels()[label]
	_, onKind := c.kindLabels[label]
	return onObject || onKind
}

// isCore reports whether an object is of one of Cluster API's own kinds.
func isCore(o *unstructured.Unstructured, kinds ...string) bool {
	return o.GroupVersionKind().Group == clusterv1.GroupVersion.Group && slices.Contains(kinds, o.GetKind())
}

// ownersFirst orders objects for creation. The Cluster leads: it is its pause
// that keeps the target's controllers away from all the others.
func ownersFirst(objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	rank := func(o *unstructured.Unstructured) int {
		if isCore(o, clusterv1.ClusterKind) {
			return 0
		}
		return 1
	}
	slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetName(), b.GetName()))
	})
	unplaced := map[types.UID]bool{}
	for _, o := range objects {
		unplaced[o.GetUID()] = true
	}
	var ordered []*unstructured.Unstructured
	for len(objects) > 0 {
		var rest []*unstructured.Unstructured
		for _, o := range objects {
			waits := false
			for _, owner := range o.GetOwnerReferences() {
				waits = waits || unplaced[owner.UID]
			}
			if waits {
				rest = append(rest, o)
				continue
			}
			ordered = append(ordered, o)
			delete(unplaced, o.GetUID())
		}
		if len(rest) == len(objects) {
			return nil, fmt.Errorf("the owners of %s form a cycle", identify(rest[0]))
		}
		objects = rest
	}
	return ordered, nil
}
