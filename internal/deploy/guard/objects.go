package guard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	namespaceKind = "Namespace"
	crdKind       = "CustomResourceDefinition"
)

// guarded is the objects of every kind that the guard protects.
type guarded struct {
	all   []*metav1.PartialObjectMetadata
	byUID map[types.UID]*metav1.PartialObjectMetadata
	// clusters and namespaces are what objects belong to without an owner reference.
	clusters, namespaces map[client.ObjectKey]*metav1.PartialObjectMetadata
}

// readGuarded reads the metadata of those in one namespace or in all, and of the CRDs.
func readGuarded(ctx context.Context, api client.Client, namespace string) (*guarded, error) {
	g := &guarded{
		byUID:    map[types.UID]*metav1.PartialObjectMetadata{},
		clusters: map[client.ObjectKey]*metav1.PartialObjectMetadata{}, namespaces: map[client.ObjectKey]*metav1.PartialObjectMetadata{},
	}
	if err := g.list(ctx, api, apiextensionsv1.SchemeGroupVersion.WithKind(crdKind)); err != nil {
		return nil, err
	}
	for _, crd := range slices.Clone(g.all) {
		kind, err := api.RESTMapper().KindFor(schema.ParseGroupResource(crd.Name).WithVersion(""))
		if err != nil {
			return nil, fmt.Errorf("cannot list %s: %w", crd.Name, err)
		}
		if err := g.list(ctx, api, kind, client.InNamespace(namespace)); err != nil {
			return nil, err
		}
	}
	var only []client.ListOption
	if namespace != metav1.NamespaceAll {
		only = append(only, client.MatchingLabels{corev1.LabelMetadataName: namespace})
	}
	return g, g.list(ctx, api, corev1.SchemeGroupVersion.WithKind(namespaceKind), only...)
}

func (g *guarded) list(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, opts ...client.ListOption) error {
	var found metav1.PartialObjectMetadataList
	found.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := api.List(ctx, &found, opts...); err != nil {
		return fmt.Errorf("cannot list %s objects: %w", kind.Kind, err)
	}
	for i := range found.Items {
		o := &found.Items[i]
		o.SetGroupVersionKind(kind)
		switch kind.Kind {
		case crdKind:
			if !CoversCRD(o.Name) {
				continue
			}
		case clusterv1.ClusterKind:
			g.clusters[client.ObjectKeyFromObject(o)] = o
		case namespaceKind:
			g.namespaces[client.ObjectKeyFromObject(o)] = o
		}
		g.all, g.byUID[o.UID] = append(g.all, o), o
	}
	return nil
}

// lineage returns an object, and all whose deletion takes it along.
func (g *guarded) lineage(o *metav1.PartialObjectMetadata) []*metav1.PartialObjectMetadata {
	line := []*metav1.PartialObjectMetadata{o}
	add := func(above *metav1.PartialObjectMetadata) {
		if above != nil && !slices.Contains(line, above) {
			line = append(line, above)
		}
	}
	for i := 0; i < len(line); i++ {
		for _, owner := range line[i].OwnerReferences {
			add(g.byUID[owner.UID])
		}
	}
	add(g.clusters[client.ObjectKey{Namespace: o.Namespace, Name: o.Labels[clusterv1.ClusterNameLabel]}])
	add(g.namespaces[client.ObjectKey{Name: o.Namespace}])
	return line
}

// idOf names an object as the guard's messages do.
func idOf(o *metav1.PartialObjectMetadata) string {
	return o.Kind + "/" + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
}

// Consent is an object's mark.
type Consent struct {
	// Object is KIND/NAMESPACE/NAME, or KIND/NAME.
	Object string `json:"object"`
	Mark
}

// Consents lists the marks in a cluster, those that have run out too.
func Consents(ctx context.Context, api client.Client) ([]Consent, error) {
	g, err := readGuarded(ctx, api, metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}
	consents := []Consent{}
	for _, o := range g.all {
		if mark, marked := MarkOf(o); marked {
			consents = append(consents, Consent{idOf(o), mark})
		}
	}
	slices.SortFunc(consents, func(a, b Consent) int { return cmp.Compare(a.Object, b.Object) })
	return consents, nil
}

// Allow gives consent to one object, named as the guard's messages name it, and returns all that it marked.
// Consent to a deletion reaches all that belongs to the object, so that the deletion is never left half done.
func (g *Giver) Allow(ctx context.Context, id string, to Verb, lasts time.Duration) (marked []string, err error) {
	objects, err := readGuarded(ctx, g.api, metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(objects.all, func(o *metav1.PartialObjectMetadata) bool { return strings.EqualFold(idOf(o), id) })
	if i < 0 {
		return nil, fmt.Errorf("the guard protects no %s: write KIND/NAMESPACE/NAME, or KIND/NAME for a namespace or a CRD, as the refusal does", id)
	}
	root := objects.all[i]
	if to == Update && root.Kind != canonicalKind {
		return nil, fmt.Errorf("only the update of a %s needs consent, and %s is none: leave out --update to consent to its deletion", canonicalKind, id)
	}
	var parts []*metav1.PartialObjectMetadata
	for _, o := range objects.all {
		// Infrastructure goes freely after its Machine or Cluster, and a host once it is released. A namespace deletes all at once.
		follows := root.Kind != namespaceKind && !strings.HasPrefix(o.APIVersion, clusterv1.GroupVersion.Group+"/") && !strings.HasPrefix(o.APIVersion, controlPlaneGroup+"/")
		if to == Delete && o != root && !follows && slices.Contains(objects.lineage(o), root) {
			parts = append(parts, o)
		}
	}
	for _, o := range append(parts, root) {
		if err := g.give(ctx, o, to, lasts, false); err != nil {
			return nil, err
		}
		marked = append(marked, idOf(o))
	}
	return marked, nil
}

// Withdraw takes consent away from the CRDs, and from a namespace and what is in it. Only
// the holder of the Lease may call it. What belongs to an object that is being deleted keeps
// its consent, and so do the machines in keep.
func Withdraw(ctx context.Context, api client.Client, namespace string, keep []types.UID) error {
	objects, err := readGuarded(ctx, api, namespace)
	if err != nil {
		return err
	}
	for _, o := range objects.all {
		going := slices.ContainsFunc(objects.lineage(o), func(above *metav1.PartialObjectMetadata) bool { return above.DeletionTimestamp != nil })
		if going || slices.Contains(keep, o.UID) {
			continue
		}
		if err := withdraw(ctx, api, o); err != nil {
			return err
		}
	}
	return nil
}
