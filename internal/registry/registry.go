// Package registry pushes releases to a site's OCI registry or Git repository,
// and pulls the artifacts of third parties.
package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"coppice.dev/coppice/internal/redact"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/settings"
	"coppice.dev/coppice/internal/transfer"
)

// Registry is where a site keeps its releases.
type Registry struct {
	settings  settings.Registry
	transport http.RoundTripper
}

var errNoRegistry = errors.New("the site has no registry for its releases: set registry.push in coppice.yaml")

// repositoryPath is the distribution specification's grammar, which is stricter than the client library's.
var repositoryPath = regexp.MustCompile(`^(/[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*)*$`)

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
	for _, address := range []string{s.Push, s.Pull} {
		if host, _, _ := strings.Cut(address, "/"); !repositoryPath.MatchString(address[len(host):]) {
			return nil, fmt.Errorf("no registry takes the path of %s in coppice.yaml: use lower-case letters and digits, with a dot, dashes or underscores between them", address)
		}
	}
	secure, ok := transfer.Trusting(s.CA)
	if s.CA != "" && !ok {
		return nil, errors.New("registry.ca in coppice.yaml holds no PEM certificate")
	}
	return &Registry{settings: s, transport: newTransport(secure, s.PlainHTTP)}, nil
}

func newTransport(secure *tls.Config, plainHTTP bool) http.RoundTripper {
	patient := transfer.ToRegistry(transfer.Base(secure))
	if plainHTTP {
		return patient
	}
	return httpsOnly{patient}
}

// Origin describes the registry to Flux.
func (r *Registry) Origin() release.Origin { return release.OriginOf(r.settings) }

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

// Accepts reports whether a push of each release would be accepted. It asks the
// registry and the Git repository once each, if a release goes there, and stores nothing.
func (r *Registry) Accepts(ctx context.Context, releases ...*release.Release) error {
	var errs []error
	for _, toGit := range []bool{false, true} {
		i := slices.IndexFunc(releases, func(rel *release.Release) bool { return (rel.Git != nil) == toGit })
		if i < 0 {
			continue
		}
		switch err, repository := r.Takes(releases[i]), releases[i].Repository(); {
		case err != nil:
			errs = append(errs, err)
		case toGit:
			errs = append(errs, inGit(ctx, r.settings.Git, func(g *workspace) error { return g.check(ctx, repository) }))
		default:
			errs = append(errs, r.check(ctx, repository))
		}
	}
	return errors.Join(errs...)
}

func (r *Registry) check(ctx context.Context, repository string) error {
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
	return r.explain(remote.Write(tag, artifact.Image, r.options(ctx)...))
}

// Lacks reports whether a container image, named as the clusters pull it, belongs in this registry and is not there.
func (r *Registry) Lacks(ctx context.Context, image string) (bool, error) {
	path, ours := strings.CutPrefix(image, r.settings.Pull+"/")
	if !ours {
		return false, nil
	}
	ref, err := name.ParseReference(r.settings.Push+"/"+path, naming(r.settings.PlainHTTP)...)
	if err == nil {
		_, err = remote.Get(ref, r.options(ctx)...)
	}
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.StatusCode == http.StatusNotFound {
		return true, nil
	}
	return false, r.hide(err)
}

func (r *Registry) options(ctx context.Context) []remote.Option {
	return append(transfer.RegistryOptions(ctx, r.transport), remote.WithAuthFromKeychain(r.keychain()))
}

func naming(plainHTTP bool) []name.Option {
	if plainHTTP {
		return []name.Option{name.Insecure}
	}
	return nil
}

func (r *Registry) tag(repository, tag string) (name.Tag, error) {
	// Without strict validation, a name with no dot or port would mean Docker Hub.
	options := append(naming(r.settings.PlainHTTP), name.StrictValidation)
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
	case refused && refusal.StatusCode == http.StatusNotFound:
		advice = "\nIf the registry makes no repository by itself, create it there. Each cluster has one, NAMESPACE/NAME under registry.push"
	case refused && refusal.StatusCode == http.StatusRequestEntityTooLarge:
		advice = "\nRaise the registry's quota, or the largest body that its proxy takes"
	case untrusted:
		advice = "\nSet registry.ca in coppice.yaml to the certificate of its authority"
	case errors.Is(err, http.ErrSchemeMismatch):
		advice = "\nSet registry.plain_http in coppice.yaml if it has no TLS"
	}
	return fmt.Errorf("cannot push to the registry %s: %w%s", r.settings.Push, r.hide(err), advice)
}

// hide takes the password out of an error, since a server may repeat what it was sent.
func (r *Registry) hide(err error) error { return redact.New(r.settings.Password).Err(err) }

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
