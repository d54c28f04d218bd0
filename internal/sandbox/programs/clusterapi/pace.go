//go:build ignore

package main

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	workers     = 10
	longestWait = time.Second
	// Longer delays are periodic work, such as renewing tokens, and not waits.
	longestUpstreamWait = 30 * time.Second
)

// impatient returns options under which a reconciler that waits for a machine
// looks again within a second, where upstream takes 15 to 30.
func impatient() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 2*longestWait),
		NewQueue: func(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			return impatientQueue{workqueue.NewTypedRateLimitingQueue(limiter)}
		},
	}
}

type impatientQueue struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
}

func (q impatientQueue) AddAfter(request reconcile.Request, delay time.Duration) {
	if delay <= longestUpstreamWait {
		delay = min(delay/5, longestWait)
	}
	q.TypedRateLimitingInterface.AddAfter(request, delay)
}

// counting returns the client for a reconciler that creates what it finds
// missing. Turning ReconcilerRateLimiting off also turns off upstream's guard
// against a stale cache, from which it would create a machine too many.
func (m manager) counting() client.Client {
	return liveLists{Client: m.GetClient(), live: m.GetAPIReader()}
}

type liveLists struct {
	client.Client
	live client.Reader
}

func (c liveLists) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	switch list.(type) {
	case *clusterv1.MachineList, *clusterv1.MachineSetList:
		// Only the cache has the indexes behind field selectors.
		if (&client.ListOptions{}).ApplyOptions(options).FieldSelector == nil {
			return c.live.List(ctx, list, options...)
		}
	}
	return c.Client.List(ctx, list, options...)
}
