package live

import (
	"context"
	"errors"
	"fmt"
	"slices"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// Census reads the namespaces, volumes and Secrets of one cluster, and on the management cluster
// the machines. remote is as in plan.Ref, and releases holds the namespaces of the site's releases.
// A cluster that has no kubeconfig yet has nothing.
func Census(ctx context.Context, management client.Client, remote string, releases map[string]bool) (plan.Census, error) {
	api, err := ServersOf(management).Reach(ctx, remote)
	if errors.Is(err, plan.ErrNoCluster) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	core := corev1.SchemeGroupVersion.WithKind
	kinds := []schema.GroupVersionKind{core("Namespace"), appsv1.SchemeGroupVersion.WithKind("StatefulSet"), core("PersistentVolumeClaim"), core("PersistentVolume"), core("Secret")}
	if remote == "" {
		kinds = append(kinds, clusterv1.GroupVersion.WithKind("Machine"))
	}
	census, namespaces, sets := plan.Census{}, map[string]bool{}, map[types.UID]bool{}
	for _, kind := range kinds {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := api.List(ctx, &list); err != nil {
			return nil, fmt.Errorf("cannot list %s objects: %w", kind.Kind, err)
		}
		for _, o := range list.Items {
			if o.DeletionTimestamp != nil {
				continue
			}
			// What tenants and controllers make and delete as they please is not watched.
			watched := releases[o.Labels[kustomizev1.GroupVersion.Group+"/namespace"]] || releases[o.Labels[helmv2.GroupVersion.Group+"/namespace"]]
			switch kind.Kind {
			case "Namespace":
				watched = watched || remote == "" && releases[o.Name]
				namespaces[o.Name] = watched
			case "StatefulSet":
				sets[o.UID] = watched
				continue
			case "PersistentVolumeClaim":
				owner := metav1.GetControllerOf(&o)
				watched = watched || owner == nil && namespaces[o.Namespace] || owner != nil && sets[owner.UID]
			case "Secret":
				watched = o.Labels[release.UnitLabel] != "" && slices.ContainsFunc(o.ManagedFields, kube.AppliedByCoppice)
			case "Machine":
				watched = releases[o.Namespace]
			}
			census[o.UID] = plan.Counted{Ref: plan.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: o.Namespace, Name: o.Name, Remote: remote}, Watched: watched}
		}
	}
	return census, nil
}
