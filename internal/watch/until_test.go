package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestUntilAndErrors(t *testing.T) {
	for name, tc := range map[string]struct {
		err      error
		lasts    time.Duration
		outlasts bool
	}{
		"restart":         {&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, time.Hour, true},
		"overload":        {apierrors.NewTooManyRequests("slow down", 1), time.Hour, true},
		"webhook down":    {apierrors.NewInternalError(errors.New("failed calling webhook")), time.Hour, true},
		"brief refusal":   {apierrors.NewUnauthorized("starting"), time.Second, true},
		"lasting refusal": {apierrors.NewUnauthorized("expired"), time.Hour, false},
		"bad request":     {apierrors.NewBadRequest("no"), time.Second, false},
		"missing file":    {&fs.PathError{Op: "open", Err: syscall.ENOENT}, time.Second, false},
		"unknown field":   {apierrors.NewInternalError(errors.New("failed to create typed patch object")), time.Second, false},
		"own error":       {errors.New("paused"), time.Second, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				end := time.Now().Add(tc.lasts)
				err := Retry(t.Context(), nil, func(context.Context) error {
					if time.Now().Before(end) {
						return fmt.Errorf("cannot read: %w", tc.err)
					}
					return nil
				})
				if (err == nil) != tc.outlasts {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestUntilSaysWhatItWasWaitingFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := Until(ctx, nil, func(context.Context) (string, error) { return "unit calico", nil })
		if !errors.Is(err, context.DeadlineExceeded) || !strings.HasSuffix(err.Error(), "waiting for unit calico") {
			t.Errorf("got %v", err)
		}
	})
}

func TestRetryAWhileGivesUpWithTheError(t *testing.T) {
	for lasts, outlasts := range map[time.Duration]bool{time.Minute: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			end := time.Now().Add(lasts)
			err := RetryAWhile(t.Context(), nil, func(context.Context) error {
				if time.Now().Before(end) {
					return apierrors.NewServiceUnavailable("starting")
				}
				return nil
			})
			if outlasts && err != nil || !outlasts && !apierrors.IsServiceUnavailable(err) {
				t.Errorf("after an outage of %s, got %v", lasts, err)
			}
		})
	}
}
