package live

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/watch"
)

// readHolds adds the machines that the guard holds. Most clusters have none that it could, and then it is not read.
func readHolds(ctx context.Context, api client.Client, c *watch.Cluster, before *plan.Before) error {
	holds := guard.Holds(c, c.Pools())
	if len(holds) == 0 {
		return nil
	}
	refuses, err := guard.KnownToRefuse(ctx, api)
	if refuses {
		before.Held = holds
	}
	return err
}
