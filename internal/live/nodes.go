package live

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// nodesOf returns a plan.Before's ReadNodes. Most plans take no machine away, and never call it.
func (rd *reader) nodesOf(ctx context.Context, c *watch.Cluster) func() (*plan.Nodes, error) {
	remote := plan.Described(c.Object.Namespace, c.Object.Name)
	if rd.release != nil && rd.release.Context == release.Management {
		remote = ""
	}
	return sync.OnceValues(func() (*plan.Nodes, error) {
		api, err := ServersOf(rd.api).Reach(ctx, remote)
		if err != nil {
			return nil, err
		}
		return ReadNodes(ctx, rd.api, api, c)
	})
}

// ReadNodes reads what a cluster has on its nodes. api is the cluster's own API server.
func ReadNodes(ctx context.Context, management, api client.Client, c *watch.Cluster) (*plan.Nodes, error) {
	volumes, err := nodeVolumes(ctx, api)
	if err != nil {
		return nil, err
	}
	pods, err := blockedPods(ctx, management, api, c)
	if err != nil {
		return nil, err
	}
	return &plan.Nodes{Volumes: volumes, Pods: pods}, nil
}

// listMetadata lists the names and labels of a kind of the core group.
func listMetadata(ctx context.Context, api client.Reader, kind string) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind + "List"))
	if err := api.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("cannot list %s objects: %w", kind, err)
	}
	return list.Items, nil
}
