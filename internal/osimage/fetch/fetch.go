// Package fetch gets OS images from web servers and OCI registries, as streams
// that are unpacked and checked on the way.
package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/redact"
	"coppice.dev/coppice/internal/transfer"
)

// Client fetches images. It is safe for concurrent use.
type Client struct {
	opts      osimage.Access
	transport http.RoundTripper
}

// New validates the options. It contacts nothing.
func New(opts osimage.Access) (*Client, error) {
	secure, ok := transfer.Trusting(opts.CA)
	if strings.TrimSpace(opts.CA) != "" && !ok {
		return nil, errors.New("the extra certificate authorities hold no PEM certificate")
	}
	secure.InsecureSkipVerify = opts.Insecure
	base := transfer.Base(secure)
	base.DisableCompression = true
	patient := transfer.ToRegistry(base)
	patient.Patience = opts.Patience
	c := &Client{opts: opts, transport: patient}
	if opts.LoopbackOnly {
		c.transport = guard{patient, func(u *url.URL) error {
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
	size, err := sizeOf(image)
	if err != nil {
		return nil, err
	}
	download := c.download
	if strings.HasPrefix(image[osimage.URI], ociScheme) {
		download = c.pull
	}
	body, err := download(ctx, image)
	if err != nil {
		return nil, c.hide(explain(err))
	}
	content, err := unpack(cutNamed{body}, image, size)
	if err != nil {
		return nil, errors.Join(err, body.Close())
	}
	return newVerified(content, body, image, size), nil
}

func (c *Client) download(ctx context.Context, image osimage.Image) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, image[osimage.URI], nil)
	if err != nil {
		return nil, errors.New("the image's uri is no URL")
	}
	response, err := (&http.Client{Transport: c.transport, CheckRedirect: redirect}).Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the image's source answers %d %s: check its uri", response.StatusCode, http.StatusText(response.StatusCode)), response.Body.Close())
	}
	return response.Body, nil
}

// redirect keeps the URI, which may hold a token, from the next server.
func redirect(request *http.Request, via []*http.Request) error {
	if request.Header.Del("Referer"); len(via) >= 10 {
		return errors.New("the image's source redirects without end")
	}
	return nil
}

// hide takes the logins out of an error, since a registry may repeat what it was sent.
func (c *Client) hide(err error) error {
	var passwords []string
	for _, login := range c.opts.Logins {
		passwords = append(passwords, login.Password)
	}
	return redact.New(passwords...).Err(err)
}

// explain adds the setting that may mend an error.
func explain(err error) error {
	// A redirect's URL holds a token.
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// Of a registry without TLS, the answer says more than the attempt with it.
		if answer, ok := errors.AsType[*transport.Error](err); ok && errors.Is(err, http.ErrSchemeMismatch) {
			err = answer
		} else {
			err = failure.Err
		}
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
