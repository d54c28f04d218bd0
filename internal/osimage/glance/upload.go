package glance

import (
	"cmp"
	"context"
	"crypto/md5" // older Glance reports no other hash
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/transfer"
)

const (
	// partialSuffix ends an image's name until its content is verified, so that no
	// machine can boot from it before, even if coppice is killed.
	partialSuffix = ".partial"
	// storing is how long Glance may take to store what it was sent.
	storing = 30 * time.Minute
)

var errTokenExpired = errors.New("the token ran out")

// interrupted is the error of an upload that may pass if it starts again.
type interrupted struct {
	error
	// header is that of Glance's answer, if there was one.
	header http.Header
}

// upload makes an image and returns its ID. If it fails, it deletes what it has made.
func (s *service) upload(ctx context.Context, image osimage.Image, name string, open Opener) (string, error) {
	content, err := open(ctx, image)
	if err != nil {
		return "", err
	}
	defer content.Close()
	created, err := images.Create(ctx, s.client, images.CreateOpts{
		Name: name + partialSuffix, ContainerFormat: "bare", DiskFormat: image[osimage.Format], Visibility: new(images.ImageVisibilityPrivate),
		Properties: map[string]string{"coppice_filename": image[osimage.Filename]},
	}).Extract()
	if err != nil {
		return "", s.uploadError("cannot create the image", err)
	}
	if err := s.fill(ctx, created.ID, name, content); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		return "", errors.Join(err, s.remove(ctx, created.ID))
	}
	return created.ID, nil
}

// uploadError adds what to do, or marks an error as one that may pass.
func (s *service) uploadError(doing string, err error) error {
	refusal, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	advice := map[int]string{
		http.StatusBadRequest:            "\nCheck that the cloud takes the image's image-format",
		http.StatusForbidden:             "\nThe cloud may not let this account upload: have the image put there, and give its ID as " + osimage.GlanceID,
		http.StatusRequestEntityTooLarge: "\nThe image is past the cloud's limit or the project's quota: delete unused images, or use a qcow2 image",
		http.StatusUnsupportedMediaType:  "\nCheck that the image's image-format is that of its content",
	}[refusal.Actual]
	described := fmt.Errorf("%s: %w%s", doing, s.account.describe(err), advice)
	if mayPass(err) {
		return interrupted{described, refusal.ResponseHeader}
	}
	return described
}

func mayPass(err error) bool {
	refusal, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	return transfer.Busy(refusal.Actual) || transfer.Dropped(err) || errors.Is(err, errTokenExpired)
}

// fill uploads the content, checks what Glance has made of it, and gives the image its name.
func (s *service) fill(ctx context.Context, id, name string, content io.Reader) error {
	long, short := sha512.New(), md5.New()
	sent := &tally{content: io.TeeReader(content, io.MultiWriter(long, short))}
	uploadErr := imagedata.Upload(ctx, s.client, id, sent).ExtractErr()
	// A load balancer may give up on the answer while Glance is still storing all that it got.
	if uploadErr != nil && (!sent.whole.Load() || !mayPass(uploadErr)) {
		return s.uploadError("cannot upload the image", uploadErr)
	}
	stored, err := s.awaitStored(ctx, id)
	if err != nil {
		return fmt.Errorf("cannot read the uploaded image: %w", s.account.describe(err))
	} else if uploadErr != nil && stored.Status != images.ImageStatusActive {
		return s.uploadError("cannot upload the image", uploadErr)
	}
	// Until the content has been read whole, the hashes are another goroutine's.
	same := sent.whole.Load() && (stored.Checksum == "" || stored.Checksum == hex.EncodeToString(short.Sum(nil)))
	if stored.Properties["os_hash_algo"] == "sha512" {
		same = same && stored.Properties["os_hash_value"] == hex.EncodeToString(long.Sum(nil))
	}
	if !same || stored.SizeBytes != sent.size.Load() || stored.Status != images.ImageStatusActive {
		return fmt.Errorf("what Glance stored is not what was sent (it is %s, with %d bytes): run the command again", cmp.Or(stored.Status, "without a status"), stored.SizeBytes)
	}
	if _, err := images.Update(ctx, s.client, id, images.UpdateOpts{images.ReplaceImageName{NewName: name}}).Extract(); err != nil {
		return fmt.Errorf("cannot name the uploaded image: %w", s.account.describe(err))
	}
	return nil
}

// awaitStored returns an image once Glance is no longer saving it.
func (s *service) awaitStored(ctx context.Context, id string) (*images.Image, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, storing, fmt.Errorf("it is still being saved after %s", storing))
	defer cancel()
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		stored, err := images.Get(ctx, s.client, id).Extract()
		if err != nil || stored.Status != images.ImageStatusSaving {
			return stored, err
		}
		if err := transfer.Pause(ctx, nil, pause); err != nil {
			return nil, err
		}
	}
}

// tally counts a request's body, which another goroutine reads.
type tally struct {
	content io.Reader
	size    atomic.Int64
	whole   atomic.Bool
}

func (t *tally) Read(p []byte) (int, error) {
	n, err := t.content.Read(p)
	t.size.Add(int64(n))
	t.whole.Store(errors.Is(err, io.EOF))
	return n, err
}

// Seek is called by the client library after a new login. Without it, the library would send the rest of the stream for the whole.
func (*tally) Seek(int64, int) (int64, error) { return 0, errTokenExpired }
