package demo

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/site"
	"coppice.dev/coppice/internal/watch"
)

const (
	cluster = "management-cluster"
	pool    = cluster + "-workers"
	// patch would replace the pool's machines.
	patch = `{"spec":{"template":{"spec":{"failureDomain":"rack-2"}}}}`
)

// Kubectl is the command that EditPool stands for, so that the demo needs no kubectl.
const Kubectl = "kubectl -n " + site.ManagementNamespace + " patch machinedeployment " + pool + " --type merge -p '" + patch + "'"

// EditPool edits a pool behind coppice's back, and waits until Cluster API wants its machine gone.
func EditPool(ctx context.Context, api client.Client) error {
	ctx, cancel := watch.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	md := &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: site.ManagementNamespace, Name: pool}}
	if err := api.Patch(ctx, md, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner("kubectl-patch")); err != nil {
		return err
	}
	return watch.Until(ctx, nil, func(ctx context.Context) (string, error) {
		c, err := watch.ReadCluster(ctx, api, client.ObjectKey{Namespace: md.Namespace, Name: cluster})
		if c == nil || len(guard.Holds(c, c.Pools())) == 0 {
			return "Cluster API to see the edit", err
		}
		return "", nil
	})
}
