// Package glance puts OS images into OpenStack's image service, each under a
// name made from its checksum.
package glance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/transfer"
)

const uploadAttempts = 3

// Opener returns an image's content, which ends with io.EOF only if it is the right one.
type Opener func(context.Context, osimage.Image) (io.ReadCloser, error)

// service is the image service of one project.
type service struct {
	client  *gophercloud.ServiceClient
	account account
	project string
}

// sync makes sure that the project has exactly one active image of this checksum, and returns its ID.
func (s *service) sync(ctx context.Context, image osimage.Image, open Opener) (id string, action Action, err error) {
	for attempt := 1; ; attempt++ {
		id, action, err = s.syncOnce(ctx, image, open)
		cut, again := errors.AsType[interrupted](err)
		if !again || attempt == uploadAttempts {
			return id, action, err
		}
		if pauseErr := transfer.Pause(ctx, cut.header, time.Duration(attempt-1)*time.Second); pauseErr != nil {
			return "", "", errors.Join(err, pauseErr)
		}
	}
}

func (s *service) syncOnce(ctx context.Context, image osimage.Image, open Opener) (id string, action Action, err error) {
	name := osimage.GlanceName(image[osimage.SHA256])
	if err := s.removeHalfMade(ctx, name); err != nil {
		return "", "", err
	}
	switch found, err := s.list(ctx, name); {
	case err != nil:
		return "", "", err
	case len(found) > 1:
		return "", "", fmt.Errorf("%d images are named %s, and the provider needs exactly one: delete the others", len(found), name)
	case len(found) == 1:
		return found[0].ID, Present, checkExisting(found[0], image)
	}
	id, err = s.upload(ctx, image, name, open)
	return id, Uploaded, err
}

func (s *service) list(ctx context.Context, name string) ([]images.Image, error) {
	pages, err := images.List(s.client, images.ListOpts{Name: name}).AllPages(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the project's images: %w", s.account.describe(err))
	}
	return images.ExtractImages(pages)
}

// removeHalfMade deletes what an interrupted run has left in this project.
func (s *service) removeHalfMade(ctx context.Context, name string) error {
	for _, candidate := range []string{name + partialSuffix, name} {
		found, err := s.list(ctx, candidate)
		if err != nil {
			return err
		}
		for _, image := range found {
			empty := slices.Contains([]images.ImageStatus{images.ImageStatusQueued, images.ImageStatusKilled}, image.Status)
			if image.Owner == s.project && (candidate != name || empty) {
				if err := s.remove(ctx, image.ID); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *service) remove(ctx context.Context, id string) error {
	if err := images.Delete(ctx, s.client, id).ExtractErr(); err != nil && !gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return fmt.Errorf("cannot delete the half-made image %s, which the next run tries again: %w", id, s.account.describe(err))
	}
	return nil
}

// checkExisting compares what can be compared without a download.
func checkExisting(found images.Image, image osimage.Image) error {
	size, _ := strconv.ParseInt(image[osimage.Size], 10, 64) // without one, it is not compared
	switch {
	case found.Status != images.ImageStatusActive:
		return fmt.Errorf("the image %s has its name and is %s: wait until it is active, or delete it", found.ID, found.Status)
	case size > 0 && size != found.SizeBytes,
		image["md5"] != "" && found.Checksum != "" && image["md5"] != found.Checksum,
		found.Properties["os_hash_algo"] == "sha256" && found.Properties["os_hash_value"] != image[osimage.SHA256]:
		return fmt.Errorf("the image %s has its name and another content: rename or delete it", found.ID)
	}
	return nil
}
