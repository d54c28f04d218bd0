package lease

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestOneHolderAtATime(t *testing.T) {
	api, opts := fake.NewClientBuilder().Build(), Options{Key: client.ObjectKey{Namespace: "a", Name: "b"}}
	synctest.Test(t, func(t *testing.T) {
		acquire := func() *Held {
			held, err := Acquire(t.Context(), api, opts)
			if err != nil {
				t.Fatal(err)
			}
			return held
		}
		first := acquire()
		_, stop := first.Guard(t.Context())
		if _, err := Acquire(t.Context(), api, opts); err == nil || !strings.Contains(err.Error(), first.identity) {
			t.Errorf("got %v while the lease is renewed", err)
		}

		// The first holder stops renewing, as if it were killed or asleep.
		stop()
		start := time.Now()
		second := acquire()
		if waited := time.Since(start); waited < second.Duration {
			t.Errorf("the lease was taken over after %s", waited)
		}
		woken, stop := first.Guard(t.Context())
		<-woken.Done()
		stop()
		if cause := context.Cause(woken); !strings.Contains(cause.Error(), "has taken") {
			t.Errorf("the first holder ended with %v", cause)
		}

		first.Release(t.Context())
		if second.renew(t.Context()) != nil {
			t.Error("the first holder released the second's lease")
		}
		second.Release(t.Context())
		if start = time.Now(); acquire() != nil && time.Since(start) > 0 {
			t.Error("a released lease was waited for")
		}
	})
}

func TestALeaseThatWasStoredWithItsReplyLostIsHeld(t *testing.T) {
	api := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, api client.WithWatch, o client.Object, opts ...client.CreateOption) error {
			return errors.Join(api.Create(ctx, o, opts...), apierrors.NewTimeoutError("no reply", 0))
		},
	}).Build()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		held, err := Acquire(t.Context(), api, Options{Key: client.ObjectKey{Namespace: "a", Name: "b"}})
		if waited := time.Since(start); err != nil || waited > time.Second || held.renew(t.Context()) != nil {
			t.Errorf("got %v after %s", err, waited)
		}
	})
}

func TestAHolderStopsWhenItIsAsked(t *testing.T) {
	api, opts := fake.NewClientBuilder().Build(), Options{Key: client.ObjectKey{Namespace: "a", Name: "b"}}
	synctest.Test(t, func(t *testing.T) {
		first, err := Acquire(t.Context(), api, opts)
		if err != nil {
			t.Fatal(err)
		}
		guarded, stop := first.Guard(t.Context())
		released := false
		go func() {
			<-guarded.Done()
			// It keeps the lease for as long as it needs to withdraw consent.
			time.Sleep(3 * first.Duration)
			stop()
			released = true
			first.Release(t.Context())
		}()
		opts.Interrupt, opts.Now = true, true
		second, err := Acquire(t.Context(), api, opts)
		if err != nil || !released || !errors.Is(context.Cause(guarded), ErrInterruptedNow) {
			t.Fatalf("got %v. The first holder ended with %v, and has let go: %t", err, context.Cause(guarded), released)
		}
		if err := second.renew(t.Context()); err != nil {
			t.Errorf("the request reached the next holder: %v", err)
		}

		// This holder has been killed.
		if _, err := Acquire(t.Context(), api, opts); err != nil {
			t.Error(err)
		}
	})
}
