package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/cosign"
	"coppice.dev/coppice/internal/transfer"
)

const ociScheme = "oci://"

// Describe asks a registry what an oci:// URI names now, and checks that each key has signed it.
func (c *Client) Describe(ctx context.Context, uri string, keys []string) (osimage.Locked, error) {
	ref, err := c.reference(uri)
	if err != nil {
		return osimage.Locked{}, err
	}
	digest, manifest, err := c.manifest(ctx, ref)
	if err != nil {
		return osimage.Locked{}, c.hide(explain(err))
	}
	for _, key := range keys {
		if err := cosign.Verify(digest, key, c.remote(ctx)...); err != nil {
			return osimage.Locked{}, c.hide(explain(err))
		}
	}
	attributes := osimage.Image{}
	for _, key := range slices.Sorted(maps.Keys(manifest.Annotations)) {
		// A registry says what an image is. Where it is, and whom to trust, is for the site to say.
		if attribute := path.Base(key); strings.Contains(key, "sylva") && !slices.Contains([]string{osimage.URI, osimage.Digest, osimage.PublicKey}, attribute) {
			attributes[attribute] = manifest.Annotations[key]
		}
	}
	return osimage.Locked{Digest: digest.DigestStr(), Attributes: attributes}, nil
}

// pull opens the largest layer of an image, at its locked digest if it has one. With a key, that manifest must be signed.
func (c *Client) pull(ctx context.Context, image osimage.Image) (io.ReadCloser, error) {
	ref, err := c.reference(image[osimage.URI])
	if err != nil {
		return nil, err
	}
	if pinned := image[osimage.Digest]; pinned != "" {
		ref = ref.Context().Digest(pinned)
	}
	digest, manifest, err := c.manifest(ctx, ref)
	if err != nil {
		return nil, err
	}
	if key := image[osimage.PublicKey]; key != "" {
		if err := cosign.Verify(digest, key, c.remote(ctx)...); err != nil {
			return nil, err
		}
	}
	largest := slices.MaxFunc(manifest.Layers, func(a, b v1.Descriptor) int { return cmp.Compare(a.Size, b.Size) })
	layer, err := remote.Layer(ref.Context().Digest(largest.Digest.String()), c.remote(ctx)...)
	if err != nil {
		return nil, err
	}
	return layer.Compressed()
}

func (c *Client) manifest(ctx context.Context, ref name.Reference) (name.Digest, *v1.Manifest, error) {
	found, err := remote.Get(ref, c.remote(ctx)...)
	if err != nil {
		return name.Digest{}, nil, err
	}
	var manifest v1.Manifest
	if err := json.Unmarshal(found.Manifest, &manifest); err != nil {
		return name.Digest{}, nil, fmt.Errorf("cannot read its manifest: %w", err)
	}
	if len(manifest.Layers) == 0 {
		return name.Digest{}, nil, errors.New("it has no layer: name one artifact, not an index")
	}
	return ref.Context().Digest(found.Digest.String()), &manifest, nil
}

func (c *Client) reference(uri string) (name.Reference, error) {
	// Without strict validation, a name with no dot or port would mean Docker Hub.
	options := []name.Option{name.StrictValidation}
	if c.opts.Insecure || OnLoopback(uri) {
		options = append(options, name.Insecure)
	}
	ref, err := name.ParseReference(strings.TrimPrefix(uri, ociScheme), options...)
	if err != nil {
		return nil, errors.New("the image's uri is not oci://HOST/PATH:TAG, without credentials")
	}
	return ref, nil
}

func (c *Client) remote(ctx context.Context) []remote.Option {
	// The library falls back to plain HTTP for private addresses, which would expose the password.
	secure := guard{c.transport, func(u *url.URL) error {
		if u.Scheme != "https" && !c.opts.Insecure && !isLoopback(u.Hostname()) {
			return errors.New("plain HTTP needs oci_registry_insecure")
		}
		return nil
	}}
	return append(transfer.RegistryOptions(ctx, allReferrers{secure}), remote.WithAuthFromKeychain(keychain(c.opts)))
}

type keychain osimage.Access

func (k keychain) Resolve(registry authn.Resource) (authn.Authenticator, error) {
	for _, host := range slices.Sorted(maps.Keys(k.Logins)) {
		// The library knows docker.io by another name.
		if parsed, err := name.NewRegistry(host, name.StrictValidation); err == nil && parsed.RegistryStr() == registry.RegistryStr() {
			return authn.FromConfig(k.Logins[host]), nil
		}
	}
	if k.LoopbackOnly {
		return authn.Anonymous, nil
	}
	return authn.DefaultKeychain.Resolve(registry)
}

func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*transport.Error](err)
	return ok && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden)
}
