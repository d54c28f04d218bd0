// Package glance puts OS images into OpenStack's image service, each under a
// name made from its checksum.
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
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"coppice.dev/coppice/internal/osimage"
)

// partialSuffix ends an image's name until its content is verified, so that no
// machine can boot from it before, even if coppice is killed.
const partialSuffix = ".partial"

// Opener returns an image's content, which ends with io.EOF only if it is the right one.
type Opener func(context.Context, osimage.Image) (io.ReadCloser, error)

// service is the image service of one project.
type service struct {
	client  *gophercloud.ServiceClient
	project string
}

// sync makes sure that the project has exactly one active image of this checksum, and returns its ID.
func (s *service) sync(ctx context.Context, image osimage.Image, open Opener) (id string, action Action, err error) {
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
	content, err := open(ctx, image)
	if err != nil {
		return "", "", err
	}
	defer content.Close()
	created, err := images.Create(ctx, s.client, images.CreateOpts{
		Name: name + partialSuffix, ContainerFormat: "bare", DiskFormat: image[osimage.Format], Visibility: new(images.ImageVisibilityPrivate),
		Properties: map[string]string{"coppice_filename": image[osimage.Filename]},
	}).Extract()
	if err != nil {
		return "", "", fmt.Errorf("cannot create the image: %w", err)
	}
	if err := s.fill(ctx, created.ID, name, content); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		return "", "", errors.Join(err, s.remove(ctx, created.ID))
	}
	return created.ID, Uploaded, nil
}

func (s *service) list(ctx context.Context, name string) ([]images.Image, error) {
	pages, err := images.List(s.client, images.ListOpts{Name: name}).AllPages(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the project's images: %w", err)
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
		return fmt.Errorf("cannot delete the half-made image %s, which the next run tries again: %w", id, err)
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

// fill uploads the content, checks what Glance has made of it, and gives the image its name.
func (s *service) fill(ctx context.Context, id, name string, content io.Reader) error {
	long, short := sha512.New(), md5.New()
	sent := &tally{content: io.TeeReader(content, io.MultiWriter(long, short))}
	if err := imagedata.Upload(ctx, s.client, id, sent).ExtractErr(); err != nil {
		return fmt.Errorf("cannot upload the image: %w", err)
	}
	stored, err := images.Get(ctx, s.client, id).Extract()
	if err != nil {
		return fmt.Errorf("cannot read the uploaded image: %w", err)
	}
	same := stored.Checksum == "" || stored.Checksum == hex.EncodeToString(short.Sum(nil))
	if stored.Properties["os_hash_algo"] == "sha512" {
		same = same && stored.Properties["os_hash_value"] == hex.EncodeToString(long.Sum(nil))
	}
	if !sent.whole.Load() || !same || stored.SizeBytes != sent.size.Load() || stored.Status != images.ImageStatusActive {
		return fmt.Errorf("what Glance stored is not what was sent (it is %s, with %d bytes): run the command again", cmp.Or(stored.Status, "without a status"), stored.SizeBytes)
	}
	if _, err := images.Update(ctx, s.client, id, images.UpdateOpts{images.ReplaceImageName{NewName: name}}).Extract(); err != nil {
		return fmt.Errorf("cannot name the uploaded image: %w", err)
	}
	return nil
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
