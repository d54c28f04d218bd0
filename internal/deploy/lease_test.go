package deploy

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/lease"
)

// exclusiveRun starts a bootstrap against a simulated API server.
func exclusiveRun(t *testing.T, api client.Client) (context.Context, *bootstrap) {
	ctx, abort := context.WithCancelCause(t.Context())
	t.Cleanup(func() { abort(nil) })
	return ctx, &bootstrap{BootstrapOptions: BootstrapOptions{Exclusive: true}, source: api, abort: abort}
}

func TestASecondBootstrapIsRefusedWhileTheFirstRuns(t *testing.T) {
	api := fake.NewClientBuilder().Build()
	synctest.Test(t, func(t *testing.T) {
		firstCtx, first := exclusiveRun(t, api)
		secondCtx, second := exclusiveRun(t, api)
		if err := first.holdSource(firstCtx); err != nil {
			t.Fatal(err)
		}
		if err := second.holdSource(secondCtx); err == nil || !strings.Contains(err.Error(), "another coppice command") {
			t.Errorf("got %v", err)
		}
		first.releaseSource()
		if err := errors.Join(firstCtx.Err(), second.holdSource(secondCtx)); err != nil {
			t.Fatalf("once the first has given up the Lease: %v", err)
		}
		second.releaseSource()
	})
}

func TestPauseStopsABootstrapThatHoldsTheLease(t *testing.T) {
	api, key := fake.NewClientBuilder().Build(), client.ObjectKey{Namespace: "sylva-system", Name: lease.Name}
	synctest.Test(t, func(t *testing.T) {
		ctx, b := exclusiveRun(t, api)
		giveUp, err := b.takeLease(ctx, api, lease.Options{Key: key})
		if err != nil {
			t.Fatal(err)
		}
		defer giveUp()
		context.AfterFunc(ctx, giveUp)
		_, err = lease.Acquire(t.Context(), api, lease.Options{Key: key, Interrupt: true})
		if cause := context.Cause(ctx); err != nil || !errors.Is(cause, lease.ErrInterrupted) {
			t.Errorf("the pause gives %v, and the bootstrap ends by %v", err, cause)
		}
	})
}
