package registry

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/fluxcd/pkg/tar"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"coppice.dev/coppice/internal/transfer"
)

// The limits of an artifact that is pulled. Flux's manifests are a few files, and less than a megabyte.
const (
	maxArtifactSize    = 100 << 20
	maxArtifactEntries = 10_000
)

var errTooLarge = fmt.Errorf("it holds more than %d MiB or %d entries, which is the limit", maxArtifactSize>>20, maxArtifactEntries)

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
		return fmt.Errorf("cannot pull %s: %w\nThis machine pulls it with Docker's credentials, the system's authorities and the proxy in HTTPS_PROXY", source, err)
	}
	return nil
}

func pull(ctx context.Context, source Source, dir string) error {
	ref, err := name.ParseReference(strings.TrimPrefix(source.String(), "oci://"), naming(source.PlainHTTP)...)
	if err != nil {
		return err
	}
	options := transfer.RegistryOptions(ctx, newTransport(nil, source.PlainHTTP))
	image, err := remote.Image(ref, append(options, remote.WithAuthFromKeychain(authn.DefaultKeychain))...)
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
	return unpack(content, dir)
}

// unpack adds the limits that Flux's unpacking lacks: it counts only the sizes of files.
func unpack(layer io.Reader, dir string) error {
	packed := &io.LimitedReader{R: layer, N: maxArtifactSize + 1}
	archive, err := gzip.NewReader(packed)
	if err != nil {
		return fmt.Errorf("its layer is no tar.gz: %w", err)
	}
	plain := &io.LimitedReader{R: archive, N: maxArtifactSize + 1}
	var entries, size int64
	tooLarge := func() bool {
		return entries > maxArtifactEntries || size > maxArtifactSize || packed.N == 0 || plain.N == 0
	}
	err = tar.Untar(plain, dir, tar.WithSkipGzip(), tar.WithSkipSymlinks(), tar.WithMaxUntarSize(tar.UnlimitedUntarSize),
		tar.WithFilter(func(_ string, entry fs.FileInfo) bool {
			entries, size = entries+1, size+min(max(0, entry.Size()), maxArtifactSize+1)
			if tooLarge() {
				plain.N = 0
			}
			return tooLarge()
		}))
	if err == nil {
		// The layer's digest is checked only once its last byte is read.
		_, err = io.Copy(io.Discard, packed)
	}
	if tooLarge() {
		return errTooLarge
	}
	return err
}
