package live

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	status, err := guard.Read(ctx, api)
	if apierrors.IsForbidden(err) {
		before.Limits = append(before.Limits, plan.Limit{Code: "holds-unread", Message: "you may not read the guard's policies, so the plan does not say which machines it holds"})
		return nil
	}
	if status.State.Refuses() {
		before.Held = holds
	}
	return err
}
