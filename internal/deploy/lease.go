package deploy

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/lease"
)

// sourceLeaseDuration is short, since the bootstrap cluster is on this machine and a rerun after a kill waits it out.
const sourceLeaseDuration = 6 * time.Second

// holdSource keeps a second bootstrap away. One that delivered to the bootstrap
// cluster during the other's move would have it make the machines again.
func (b *bootstrap) holdSource(ctx context.Context) error {
	giveUp, err := b.takeLease(ctx, b.source, lease.Options{Key: client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: claimName}, Duration: sourceLeaseDuration})
	if err == nil {
		b.releaseSource = giveUp
	}
	return err
}

// takeLease holds a Lease until giveUp is called. Losing it, or a request to stop, ends the whole run.
func (b *bootstrap) takeLease(ctx context.Context, api client.Client, opts lease.Options) (giveUp func(), err error) {
	if !b.Exclusive {
		return func() {}, nil
	}
	opts.Progress = b.Progress
	held, err := lease.Acquire(ctx, api, opts)
	if err != nil {
		return nil, err
	}
	guarded, stop := held.Guard(ctx)
	detach := context.AfterFunc(guarded, func() { b.abort(context.Cause(guarded)) })
	return sync.OnceFunc(func() {
		detach()
		stop()
		held.Release(ctx)
	}), nil
}
