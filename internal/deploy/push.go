package deploy

import (
	"context"
	"errors"
	"net/http"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const pushTries = 4

// push starts afresh when the registry no longer takes an upload. That follows a
// part that was stored with its reply lost: sent again, it is out of range.
func (d *delivery) push(ctx context.Context) error {
	for try := 1; ; try++ {
		err := d.registry.Push(ctx, d.release.Repository(), d.flux.Artifact)
		refusal, refused := errors.AsType[*transport.Error](err)
		if !refused || try == pushTries || !lostUpload(refusal) {
			return err
		}
	}
}

func lostUpload(refusal *transport.Error) bool {
	for _, cause := range refusal.Errors {
		switch cause.Code {
		case transport.BlobUploadUnknownErrorCode, transport.BlobUploadInvalidErrorCode, transport.DigestInvalidErrorCode:
			return true
		}
	}
	return refusal.StatusCode == http.StatusRequestedRangeNotSatisfiable
}
