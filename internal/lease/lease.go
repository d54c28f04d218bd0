// Package lease keeps two commands from changing one management cluster at once.
//
// client-go's leader election gives up when it cannot renew in time, and the
// API server is expected to be away while its own machines are replaced. Here
// a holder loses the lease only when it sees that another has it.
package lease

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/watch"
)

// Name is that of the Lease in the management cluster's namespace.
const Name = "coppice-apply"

// Why a holder's context ends.
var (
	ErrLost           = errors.New("another command has taken the Lease, or someone has deleted it")
	ErrInterrupted    = errors.New("paused by `coppice pause`")
	ErrInterruptedNow = errors.New("paused by `coppice pause --now`")
)

const (
	// stopAnnotation names the holder that is asked to stop. nowPrefix may come before that.
	stopAnnotation = "coppice.dev/stop"
	nowPrefix      = "now: "
	// stopTime is how long that holder gets to withdraw consent and check what went.
	stopTime = 3 * time.Minute
)

// Options names a lease.
type Options struct {
	Key client.ObjectKey
	// Duration is how long a lease must go unrenewed to be taken over. Zero means 15 seconds.
	Duration time.Duration
	// Interrupt asks a holder to stop, where Acquire would otherwise fail.
	Interrupt bool
	// Now adds that it should not wait for a safe point.
	Now      bool
	Progress *progress.Reporter
}

// Held is a lease that this process holds.
type Held struct {
	Options
	api      client.Client
	identity string
}

// Acquire takes the lease. It fails as soon as it sees another holder renew it,
// and takes over from one that does not. No clock is compared with another's.
func Acquire(ctx context.Context, api client.Client, opts Options) (*Held, error) {
	opts.Duration = cmp.Or(opts.Duration, 15*time.Second)
	host, _ := os.Hostname() // it only helps a person find the holder
	h := &Held{Options: opts, api: api, identity: fmt.Sprintf("process %d on %s (%s)", os.Getpid(), host, rand.Text()[:6])}
	if err := watch.RetryAWhile(ctx, opts.Progress, h.take); err != nil {
		return nil, err
	}
	return h, nil
}

// take watches a holder afresh each time, since nobody can renew while the API server is away.
func (h *Held) take(ctx context.Context) error {
	var watched string
	var since time.Time
	start := time.Now()
	for {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: h.Key.Namespace, Name: h.Key.Name}}
		err := h.api.Get(ctx, h.Key, lease)
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		switch {
		case apierrors.IsNotFound(err):
			err = h.api.Create(ctx, h.claim(lease))
		case err != nil:
		case holder == h.identity:
			// An earlier try was stored, and its reply lost.
		case holder == "" || watched == lease.ResourceVersion && time.Since(since) > h.Duration:
			err = h.api.Update(ctx, h.claim(lease))
		case h.Interrupt && lease.Annotations[stopAnnotation] != h.request(holder) && lease.Annotations[stopAnnotation] != nowPrefix+holder:
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, stopAnnotation, h.request(holder))
			if err = h.api.Update(ctx, lease); err == nil {
				continue
			}
		case h.Interrupt && watched != lease.ResourceVersion && time.Since(start) < stopTime:
			watched, since = lease.ResourceVersion, time.Now()
			h.Progress.Waiting("waiting for %s to stop", holder)
			continue
		case watched != "" && watched != lease.ResourceVersion:
			return fmt.Errorf("another coppice command is changing this cluster: %s holds the Lease %s. Nothing was changed: try again when it has finished", holder, h.Key)
		default:
			if watched == "" {
				watched, since = lease.ResourceVersion, time.Now()
				h.Progress.Waiting("waiting to see whether %s, which holds the Lease %s, is still at work", holder, h.Key)
			}
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-time.After(h.period() / 2):
				continue
			}
		}
		if err == nil {
			return nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("cannot take the Lease %s, so nothing was changed: %w", h.Key, err)
		}
	}
}

func (h *Held) request(holder string) string {
	if h.Now {
		return nowPrefix + holder
	}
	return holder
}

func (h *Held) period() time.Duration { return h.Duration / 10 }

func (h *Held) claim(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease.Spec.HolderIdentity, lease.Spec.RenewTime = &h.identity, new(metav1.NowMicro())
	lease.Spec.LeaseDurationSeconds = new(max(1, int32(h.Duration.Seconds())))
	return lease
}

// Guard renews the lease until stop is called, after the end of ctx too, since a holder that is interrupted
// still has consent to withdraw. Its context ends if the lease is lost, or the holder is asked to stop.
func (h *Held) Guard(ctx context.Context) (guarded context.Context, stop func()) {
	guarded, cancel := context.WithCancelCause(ctx)
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(h.period())
		defer ticker.Stop()
		for {
			select {
			case <-renewing.Done():
				return
			case <-ticker.C:
				if err := h.renew(renewing); err != nil {
					cancel(err)
				}
			}
		}
	}()
	return guarded, func() {
		cancel(nil)
		stopRenewing()
		<-done
	}
}

// renew returns why the holder must stop, if it must. A failed request is tried again at the next tick.
func (h *Held) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, h.Duration/3)
	defer cancel()
	var lease coordinationv1.Lease
	if err := h.api.Get(ctx, h.Key, &lease); client.IgnoreNotFound(err) != nil {
		return nil
	}
	if ptr.Deref(lease.Spec.HolderIdentity, "") != h.identity {
		return fmt.Errorf("%w (%s)", ErrLost, h.Key)
	}
	request := lease.Annotations[stopAnnotation]
	_ = h.api.Update(ctx, h.claim(&lease))
	switch request {
	case h.identity:
		return ErrInterrupted
	case nowPrefix + h.identity:
		return ErrInterruptedNow
	}
	return nil
}

// Release gives the lease up. If that fails, the next command waits for it to lapse.
func (h *Held) Release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), h.Duration/3)
	defer cancel()
	_ = watch.Retry(ctx, nil, func(ctx context.Context) error {
		var lease coordinationv1.Lease
		if err := h.api.Get(ctx, h.Key, &lease); err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") != h.identity {
			return err
		}
		lease.Spec.HolderIdentity = nil
		return h.api.Update(ctx, &lease)
	})
}
