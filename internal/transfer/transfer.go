// Package transfer carries HTTP requests to services that may be busy, drop a
// connection or fall silent: registries, image sources, OpenStack and GitLab.
package transfer

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	attempts   = 6
	firstPause = 250 * time.Millisecond
	// longestPause is the most that a server may ask for with Retry-After.
	longestPause    = 2 * time.Minute
	defaultPatience = 2 * time.Minute
)

// Transport repeats the requests that a server was too busy for, ends those on
// which it falls silent, and continues a download where it was cut.
type Transport struct {
	Next http.RoundTripper
	// Patience is how long a server may be silent. It defaults to two minutes.
	Patience time.Duration
	// Harmless, if set, knows the POST and PATCH requests that may be carried out twice.
	Harmless func(*http.Request) bool
}

// Base returns a transport with the environment's proxy. A nil config trusts the system's authorities.
func Base(config *tls.Config) *http.Transport {
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.TLSClientConfig = config
	return base
}

// Trusting returns TLS settings with the system's authorities, and those in some
// PEM text. ok is false if the text holds none.
func Trusting(authorities string) (config *tls.Config, ok bool) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, roots.AppendCertsFromPEM([]byte(authorities))
}

// Busy reports whether a status says that the same request may succeed later.
func Busy(status int) bool {
	return slices.Contains([]int{
		http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}, status)
}

// Dropped reports whether an error is that of a connection which ended too soon.
func Dropped(err error) bool {
	return slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE},
		func(cause error) bool { return errors.Is(err, cause) })
}

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.GetBody != nil && request.Body != nil {
		// Each attempt takes a new body. After a login, a registry's client sends this one again, spent.
		defer request.Body.Close()
	}
	response, err := t.insist(request)
	if err == nil && canResume(request, response) {
		response.Body = &resuming{transport: t, request: request, version: version(response), body: response.Body}
	}
	return response, err
}

func (t Transport) insist(request *http.Request) (*http.Response, error) {
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, 2*pause {
		response, err := t.attempt(request)
		if attempt == attempts || !t.repeats(request, response, err) {
			return response, err
		}
		var header http.Header
		if response != nil {
			header = response.Header
			_ = response.Body.Close() // its status says it all
		}
		if err := Pause(request.Context(), header, pause); err != nil {
			return nil, err
		}
	}
}

// Pause waits as long as the header of an answer asks, or else for the usual time.
func Pause(ctx context.Context, header http.Header, usual time.Duration) error {
	wait, asked := retryAfter(header)
	if !asked {
		wait = usual
	} else if wait > longestPause {
		return fmt.Errorf("the server is busy, and asks for a wait of %s: try again then", wait.Round(time.Second))
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t Transport) repeats(request *http.Request, response *http.Response, err error) bool {
	if request.Body != nil && request.Body != http.NoBody && request.GetBody == nil {
		return false
	}
	idempotent := request.Method != http.MethodPost && request.Method != http.MethodPatch || t.Harmless != nil && t.Harmless(request)
	if err != nil {
		return idempotent && Dropped(err)
	}
	// Only after a 429 is it certain that nothing was done.
	return response.StatusCode == http.StatusTooManyRequests || idempotent && Busy(response.StatusCode)
}

// retryAfter reads the header, which holds seconds or a date.
func retryAfter(header http.Header) (wait time.Duration, ok bool) {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	until, err := http.ParseTime(text)
	// The server's clock may differ from this machine's.
	if now, dateErr := http.ParseTime(header.Get("Date")); dateErr == nil {
		return until.Sub(now), err == nil
	}
	return time.Until(until), err == nil
}

func (t Transport) attempt(request *http.Request) (*http.Response, error) {
	body := request.Body
	if request.GetBody != nil {
		var err error
		if body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	w := newWatchdog(request.Context(), cmp.Or(t.Patience, defaultPatience))
	watched := request.WithContext(w.ctx)
	if watched.Body = body; body != nil && body != http.NoBody {
		watched.Body = sent{body, w}
	}
	response, err := t.Next.RoundTrip(watched)
	if w.answer(); err != nil {
		defer w.cancel(nil)
		return nil, w.explain(err)
	}
	response.Request, response.Body = request, received{response.Body, w}
	return response, nil
}
