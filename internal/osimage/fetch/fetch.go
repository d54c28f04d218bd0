// Package fetch gets OS images from web servers and OCI registries, as streams
// that are unpacked and checked on the way.
package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"coppice.dev/coppice/internal/osimage"
)

// Client fetches images. It is safe for concurrent use.
type Client struct {
	opts      osimage.Access
	transport http.RoundTripper
}

// New validates the options. It contacts nothing.
func New(opts osimage.Access) (*Client, error) {
	opts.Patience = cmp.Or(opts.Patience, 2*time.Minute)
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if strings.TrimSpace(opts.CA) != "" && !roots.AppendCertsFromPEM([]byte(opts.CA)) {
		return nil, errors.New("the extra certificate authorities hold no PEM certificate")
	}
	base := remote.DefaultTransport.(*http.Transport).Clone()
	base.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, InsecureSkipVerify: opts.Insecure} // only on request
	base.DisableCompression, base.ResponseHeaderTimeout = true, opts.Patience
	c := &Client{opts: opts, transport: base}
	if opts.LoopbackOnly {
		c.transport = guard{base, func(u *url.URL) error {
			if !isLoopback(u.Hostname()) {
				return errors.New("only this machine may be contacted")
			}
			return nil
		}}
	}
	return c, nil
}

// OnLoopback reports whether a URI names this machine.
func OnLoopback(uri string) bool {
	u, err := url.Parse(uri)
	return err == nil && isLoopback(u.Hostname())
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// guard checks each request, redirected ones included.
type guard struct {
	next  http.RoundTripper
	check func(*url.URL) error
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := g.check(request.URL); err != nil {
		return nil, err
	}
	return g.next.RoundTrip(request)
}

// Open returns an image's unpacked content. Reading it ends with io.EOF only
// if it was whole and had the image's checksum. No error quotes the URI, which may be secret.
func (c *Client) Open(ctx context.Context, image osimage.Image) (io.ReadCloser, error) {
	if !image.HasChecksum() {
		return nil, errors.New("the image has no sha256")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	download := c.download
	if strings.HasPrefix(image[osimage.URI], ociScheme) {
		download = c.pull
	}
	body, err := download(ctx, image)
	if err != nil {
		cancel(nil)
		return nil, explain(err)
	}
	watched := newWatched(ctx, cancel, body, c.opts.Patience)
	content, err := unpack(watched, image)
	if err != nil {
		return nil, errors.Join(err, watched.Close())
	}
	return newVerified(content, watched, image), nil
}

func (c *Client) download(ctx context.Context, image osimage.Image) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, image[osimage.URI], nil)
	if err != nil {
		return nil, errors.New("the image's uri is no URL")
	}
	response, err := (&http.Client{Transport: c.transport}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the image's source answers %d %s: check its uri", response.StatusCode, http.StatusText(response.StatusCode)), response.Body.Close())
	}
	return response.Body, nil
}

// explain adds the setting that may mend an error.
func explain(err error) error {
	// A redirect's URL holds a token.
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknown := errors.AsType[*net.DNSError](err)
	switch {
	case isRefusal(err):
		return fmt.Errorf("%w. Run `docker login`, or set os_image_server.registry_auth", err)
	case untrusted:
		return fmt.Errorf("%w. Add its authority to oci_registry_extra_ca_certs", err)
	case unknown:
		return fmt.Errorf("%w. Behind a proxy, set HTTPS_PROXY", err)
	}
	return err
}
