package plan

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"coppice.dev/coppice/internal/release"
)

// cascade adds what Kubernetes deletes along with all that goes, and so on.
func (r *remover) cascade(ctx context.Context) error {
	claims := map[Ref]ownedClaims{}
	for i := 0; i < len(r.going); i++ {
		parent := r.going[i]
		children, err := r.children(ctx, parent.Located, claims)
		if err != nil {
			return err
		}
		for _, o := range children {
			child := Located{o, parent.Remote}
			if RefOf(o).GroupKind() != volumeKind {
				err = r.delete(ctx, parent.unit, child, Pruned{With: parent.Ref()})
			} else if !r.gone[child.Ref()] {
				// Consent to its claim is consent to this, which an offline plan cannot name.
				r.add(parent.unit, child, Pruned{Ref: child.Ref(), With: parent.Ref()})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// children returns what is in a namespace, the objects of a CRD, the volume of
// a claim, or the claims that an object owns. claims remembers those of each namespace.
func (r *remover) children(ctx context.Context, o Located, claims map[Ref]ownedClaims) ([]*unstructured.Unstructured, error) {
	switch o.Ref().GroupKind() {
	case namespaceKind:
		return r.state.List(ctx, Ref{Namespace: o.GetName(), Remote: o.Remote})
	case crdKind:
		kind := release.Text(o.Object, "spec", "names", "kind")
		if kind == "" {
			return nil, nil
		}
		return r.state.List(ctx, Ref{Group: release.Text(o.Object, "spec", "group"), Kind: kind, Remote: o.Remote})
	case claimKind:
		return r.volumeOf(ctx, o)
	}
	if a, offline := r.state.(assumed); offline {
		return append(assumedClaims(o.Unstructured), a.dependents(o)...), nil
	} else if o.GetUID() == "" {
		return assumedClaims(o.Unstructured), nil
	}
	like := Ref{Kind: claimKind.Kind, Namespace: o.GetNamespace(), Remote: o.Remote}
	if _, listed := claims[like]; !listed {
		var err error
		if claims[like], err = r.claimsByOwner(ctx, like); err != nil {
			return nil, err
		}
	}
	return claims[like][o.GetUID()], nil
}

// ownedClaims holds claims by the UID of each object that owns them, directly or not.
type ownedClaims map[types.UID][]*unstructured.Unstructured

// claimsByOwner follows each claim's owners upwards, as from a StatefulSet to the operator's object that made it.
func (r *remover) claimsByOwner(ctx context.Context, like Ref) (ownedClaims, error) {
	claims, err := r.state.List(ctx, like)
	if err != nil {
		return nil, err
	}
	owned, above := ownedClaims{}, map[types.UID][]metav1.OwnerReference{}
	for _, claim := range claims {
		owners := claim.GetOwnerReferences()
		for i := 0; i < len(owners); i++ {
			owner := owners[i]
			if slices.Contains(owned[owner.UID], claim) {
				continue
			}
			if owned[owner.UID] == nil {
				kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
				o, err := r.state.Find(ctx, Ref{Group: kind.Group, Kind: kind.Kind, Namespace: claim.GetNamespace(), Name: owner.Name, Remote: like.Remote})
				if err != nil {
					return nil, err
				}
				if o != nil && o.GetUID() == owner.UID {
					above[owner.UID] = o.GetOwnerReferences()
				}
			}
			owned[owner.UID], owners = append(owned[owner.UID], claim), append(owners, above[owner.UID]...)
		}
	}
	return owned, nil
}

func (r *remover) volumeOf(ctx context.Context, claim Located) ([]*unstructured.Unstructured, error) {
	name := release.Text(claim.Object, "spec", "volumeName")
	if name == "" {
		return nil, nil
	}
	volume, err := r.state.Find(ctx, Ref{Kind: volumeKind.Kind, Name: name, Remote: claim.Remote})
	if err != nil || volume == nil || release.Text(volume.Object, "spec", "persistentVolumeReclaimPolicy") != string(corev1.PersistentVolumeReclaimDelete) {
		return nil, err
	}
	return []*unstructured.Unstructured{volume}, nil
}
