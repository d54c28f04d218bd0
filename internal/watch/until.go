// Package watch says whether Flux and Cluster API objects are ready, never
// from a status that predates their spec, and waits for them.
package watch

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"coppice.dev/coppice/internal/progress"
)

const (
	// The pause between checks grows while nothing changes. A check lists a cluster's units and machines, which is no small work for an API server.
	shortestPause = 200 * time.Millisecond
	longestPause  = time.Second
	// startupGrace is how long an error is tolerated that is usually final,
	// but that an API server also gives while it starts.
	startupGrace = 15 * time.Second
	// aWhile is enough for an API server to restart, or for its address to move to another machine.
	aWhile = 2 * time.Minute
)

// Check names what is still awaited, or returns "" when nothing is.
type Check func(ctx context.Context) (awaited string, err error)

// Until repeats check until it awaits nothing, fails for good, or ctx ends.
// It outlasts an API server that restarts or is overloaded.
func Until(ctx context.Context, report *progress.Reporter, check Check) error {
	defer report.Done()
	last, pause, lastSound := "", shortestPause, time.Now()
	for {
		awaited, err := check(ctx)
		switch {
		case err == nil && awaited == "":
			return nil
		case ctx.Err() != nil:
			return stopped(ctx, last)
		case err == nil:
			lastSound = time.Now()
		case Transient(err):
			awaited, lastSound = "the API server: "+err.Error(), time.Now()
		case seenAtStartup(err) && time.Since(lastSound) < startupGrace:
			awaited = "the API server: " + err.Error()
		default:
			return err
		}
		if awaited == last {
			pause = min(pause*5/4, longestPause)
		} else {
			last, pause = awaited, max(pause/2, shortestPause)
		}
		report.Waiting("waiting for %s", awaited)
		select {
		case <-ctx.Done():
			return stopped(ctx, last)
		case <-time.After(pause):
		}
	}
}

// Retry runs an operation that is safe to repeat, through the errors that Until outlasts.
func Retry(ctx context.Context, report *progress.Reporter, operation func(context.Context) error) error {
	return Until(ctx, report, func(ctx context.Context) (string, error) { return "", operation(ctx) })
}

// RetryAWhile is Retry where no timeout applies. It gives up on an operation that has been failing for two minutes.
func RetryAWhile(ctx context.Context, report *progress.Reporter, operation func(context.Context) error) error {
	var first time.Time
	var lasting error
	err := Retry(ctx, report, func(ctx context.Context) error {
		err := operation(ctx)
		if first.IsZero() {
			first = time.Now()
		}
		if err != nil && time.Since(first) > aWhile {
			lasting, err = err, nil
		}
		return err
	})
	return cmp.Or(err, lasting)
}

func stopped(ctx context.Context, awaited string) error {
	if awaited == "" {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w, waiting for %s", context.Cause(ctx), awaited)
}

// Transient reports whether a request to an API server may succeed if it is made again.
func Transient(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		if strings.Contains(status.ErrStatus.Message, "failed to create typed patch object") {
			// The object does not fit its schema, which the API server reports as a fault of its own.
			return false
		}
		if strings.Contains(status.ErrStatus.Message, "denied request: failed to configure") {
			// An admission policy refuses all that it matches, until the API server has read its parameters.
			return true
		}
		code := status.ErrStatus.Code
		return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests ||
			code == http.StatusRequestTimeout || code == http.StatusConflict
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	// net.Error would match every error of the operating system, such as a missing file.
	_, network := errors.AsType[*net.OpError](err)
	_, unanswered := errors.AsType[*url.Error](err)
	// client-go has no type for a response that was cut short.
	return network || unanswered || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(err.Error(), "when reading response body")
}

func seenAtStartup(err error) bool {
	return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) || meta.IsNoMatchError(err)
}

// WithTimeout is context.WithTimeout with a cause fit to show. Zero means no limit.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
}
