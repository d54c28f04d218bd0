package distro

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator/node"
)

// Reconcile reconciles a control plane once.
func (d Distribution) Reconcile(ctx context.Context, api client.Client, planes node.ControlPlanes, object *unstructured.Unstructured) error {
	return (&plane{Distribution: d, cached: api, live: api, planes: planes, object: object}).reconcile(ctx)
}
