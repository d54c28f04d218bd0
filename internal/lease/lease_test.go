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
		if !second.renew(t.Context()) {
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
		if waited := time.Since(start); err != nil || waited > time.Second || !held.renew(t.Context()) {
			t.Errorf("got %v after %s", err, waited)
		}
	})
}
