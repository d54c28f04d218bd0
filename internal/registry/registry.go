// Package registry pushes releases to a site's OCI registry or Git repository,
// and pulls the artifacts of third parties.
package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/settings"
)

// Registry is where a site keeps its releases.
type Registry struct {
	settings  settings.Registry
	transport http.RoundTripper
}

var errNoRegistry = errors.New("the site has no registry for its releases: set registry.push in coppice.yaml")

// New validates the settings. It contacts nothing.
func New(s settings.Registry) (*Registry, error) {
	s.Push = strings.TrimSuffix(s.Push, "/")
	s.Pull = cmp.Or(strings.TrimSuffix(s.Pull, "/"), s.Push)
	if s.Push == "" && s.Git.URL == "" {
		return nil, errNoRegistry
	}
	// The address is not quoted, since a mistaken one may hold a password.
	if strings.Contains(s.Push+s.Pull, "@") || strings.Contains(s.Push+s.Pull, "://") {
		return nil, errors.New("registry.push and registry.pull in coppice.yaml take a host and an optional path, with no scheme and no credentials")
	}
	base := remote.DefaultTransport.(*http.Transport).Clone()
	if s.CA != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM([]byte(s.CA)) {
			return nil, errors.New("registry.ca in coppice.yaml holds no PEM certificate")
		}
		base.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	if s.PlainHTTP {
		return &Registry{settings: s, transport: base}, nil
	}
	return &Registry{settings: s, transport: httpsOnly{base}}, nil
}

// Origin describes the registry to Flux.
func (r *Registry) Origin() release.Origin {
	s := r.settings
	return release.Origin{
		Address: s.Pull, PlainHTTP: s.PlainHTTP, CA: s.CA, Username: s.Username, Password: s.Password,
		Git: release.Git{URL: s.Git.URL, CA: s.Git.CA, Username: s.Git.Username, Password: s.Git.Password},
	}
}

// Takes returns an error if the site has no place for a release of this kind.
func (r *Registry) Takes(rel *release.Release) error {
	switch {
	case rel.Git == nil && r.settings.Push == "":
		return errNoRegistry
	case rel.Git != nil && r.settings.Git.URL == "":
		return fmt.Errorf("%s has release_source: git, and the site has no repository for its releases: set registry.git.url in coppice.yaml", rel.Cluster)
	}
	return nil
}

// Check reports whether a push to the repository would be accepted. It stores nothing.
// It asks the Git repository only if the site has no OCI registry.
func (r *Registry) Check(ctx context.Context, repository string) error {
	if r.settings.Push == "" {
		return inGit(ctx, r.settings.Git, func(g *workspace) error { return g.check(ctx, repository) })
	}
	tag, err := r.tag(repository, "check")
	if err != nil {
		return err
	}
	return r.explain(remote.CheckPushPermission(tag, r.keychain(), withContext{ctx, r.transport}))
}

// Push stores an artifact in the repository, under its name, or a commit on its branch.
func (r *Registry) Push(ctx context.Context, repository string, artifact *release.Artifact) error {
	if artifact.Commit != nil {
		return inGit(ctx, r.settings.Git, func(g *workspace) error { return g.push(ctx, artifact) })
	}
	tag, err := r.tag(repository, artifact.Name())
	if err != nil {
		return err
	}
	return r.explain(remote.Write(tag, artifact.Image,
		remote.WithContext(ctx), remote.WithAuthFromKeychain(r.keychain()), remote.WithTransport(r.transport)))
}

func (r *Registry) tag(repository, tag string) (name.Tag, error) {
	// Without strict validation, a name with no dot or port would mean Docker Hub.
	options := []name.Option{name.StrictValidation}
	if r.settings.PlainHTTP {
		options = append(options, name.Insecure)
	}
	parsed, err := name.NewTag(r.settings.Push+"/"+repository+":"+tag, options...)
	if err != nil {
		return name.Tag{}, fmt.Errorf("registry.push in coppice.yaml: %w", err)
	}
	return parsed, nil
}

func (r *Registry) keychain() authn.Keychain {
	if r.settings.Username == "" {
		return authn.DefaultKeychain
	}
	return password{Username: r.settings.Username, Password: r.settings.Password}
}

// explain names the registry in an error, with the setting that may mend it.
func (r *Registry) explain(err error) error {
	if err == nil {
		return nil
	}
	var advice string
	refusal, refused := errors.AsType[*transport.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case refused && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		advice = "\nSet registry.username and registry.password in coppice.yaml, or run `docker login`"
	case untrusted:
		advice = "\nSet registry.ca in coppice.yaml to the certificate of its authority"
	case errors.Is(err, http.ErrSchemeMismatch):
		advice = "\nSet registry.plain_http in coppice.yaml if it has no TLS"
	}
	return fmt.Errorf("cannot push to the registry %s: %w%s", r.settings.Push, err, advice)
}

type password authn.AuthConfig

func (p password) Resolve(authn.Resource) (authn.Authenticator, error) {
	return authn.FromConfig(authn.AuthConfig(p)), nil
}

// httpsOnly stops the client library from falling back to plain HTTP, as it
// does for private addresses. Flux would not, and the password would be exposed.
type httpsOnly struct{ next http.RoundTripper }

func (t httpsOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" {
		return nil, errors.New("plain HTTP is not allowed")
	}
	return t.next.RoundTrip(req)
}

// withContext makes a call that takes no context end with one.
type withContext struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t withContext) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.next.RoundTrip(req.WithContext(t.ctx))
}
