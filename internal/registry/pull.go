package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/fluxcd/pkg/tar"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Source names an artifact as an OCIRepository does.
type Source struct {
	// URL is oci://host/path.
	URL string
	Tag string
	// Digest outranks Tag.
	Digest    string
	PlainHTTP bool
}

func (s Source) String() string {
	if s.Digest != "" {
		return s.URL + "@" + s.Digest
	}
	return s.URL + ":" + s.Tag
}

// Pull unpacks an artifact's first layer into dir, with Docker's credentials.
// Like Flux, it skips symbolic links and refuses a path that leaves dir.
func Pull(ctx context.Context, source Source, dir string) error {
	if strings.Contains(source.URL, "@") {
		return errors.New("the URL of an artifact cannot hold credentials: use `docker login`")
	}
	if err := pull(ctx, source, dir); err != nil {
		return fmt.Errorf("cannot pull %s: %w", source, err)
	}
	return nil
}

func pull(ctx context.Context, source Source, dir string) error {
	var options []name.Option
	if source.PlainHTTP {
		options = append(options, name.Insecure)
	}
	ref, err := name.ParseReference(strings.TrimPrefix(source.String(), "oci://"), options...)
	if err != nil {
		return err
	}
	image, err := remote.Image(ref, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return err
	}
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	if len(layers) == 0 {
		return errors.New("it has no layer")
	}
	content, err := layers[0].Compressed()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := tar.Untar(content, dir, tar.WithSkipSymlinks()); err != nil {
		return err
	}
	// The layer's digest is checked only once its last byte is read.
	_, err = io.Copy(io.Discard, content)
	return err
}
