package transfer

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// ToRegistry returns the transport for an OCI registry, where a POST only asks for a token or opens an upload.
func ToRegistry(next http.RoundTripper) Transport {
	return Transport{Next: next, Harmless: func(request *http.Request) bool { return request.Method == http.MethodPost }}
}

// RegistryOptions makes the registry's client use a transport that rests on a
// Transport. The client's own retries, which ignore Retry-After, only start a failed upload again.
func RegistryOptions(ctx context.Context, through http.RoundTripper) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithTransport(through), remote.WithRetryStatusCodes(), remote.WithRetryPredicate(uploadIsLost)}
}

func uploadIsLost(err error) bool {
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.Request != nil {
		_, session, _ := strings.Cut(refusal.Request.URL.Path, "/blobs/uploads/")
		// A session is gone if the registry has restarted, or has closed it and its answer was lost.
		// It is out of step if a part of the content got there twice.
		spoilt := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusRequestedRangeNotSatisfiable}
		return session != "" && (Busy(refusal.StatusCode) || slices.Contains(spoilt, refusal.StatusCode))
	}
	failure, ok := errors.AsType[*url.Error](err)
	return ok && strings.EqualFold(failure.Op, http.MethodPatch) && Dropped(err)
}
