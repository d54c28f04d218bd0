package kube

import (
	"net/http"
	"slices"
	"time"
)

// rereader repeats a read that the server failed. client-go does so only when
// the reply has Retry-After, and without this one lost read among the hundreds
// of a plan would cost them all.
type rereader struct{ next http.RoundTripper }

func (t rereader) RoundTrip(request *http.Request) (*http.Response, error) {
	passing := []int{http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	for pause := 50 * time.Millisecond; ; pause *= 4 {
		reply, err := t.next.RoundTrip(request)
		if err != nil || request.Method != http.MethodGet || pause > time.Second ||
			!slices.Contains(passing, reply.StatusCode) || reply.Header.Get("Retry-After") != "" {
			return reply, err
		}
		reply.Body.Close()
		select {
		case <-request.Context().Done():
			return nil, request.Context().Err()
		case <-time.After(pause):
		}
	}
}

// WrappedRoundTripper lets client-go reach the transport, to close its connections.
func (t rereader) WrappedRoundTripper() http.RoundTripper { return t.next }
