// Package standin makes up the content of third-party sources, and serves it
// from the sandbox's OCI registry.
package standin

import (
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/release"
)

// Registry is an OCI registry, kept in memory.
type Registry struct {
	http.Handler
	address  string
	login    authn.Authenticator
	fluxCRDs []*apiextensionsv1.CustomResourceDefinition
	// projects holds the objects of the sources that the sandbox knows, by the last element of their URL.
	projects map[string][]client.Object
	// tarballs maps a normalised Request to its Tarball.
	tarballs sync.Map
}

// NewRegistry returns a registry that the caller serves at address, to that user.
// fluxCRDs go into the stand-in for Flux's manifests, and projects into the
// stand-ins for the repositories of those names.
func NewRegistry(address, user, password string, fluxCRDs []*apiextensionsv1.CustomResourceDefinition, projects map[string][]client.Object) *Registry {
	return &Registry{
		Handler: registry.New(registry.Logger(log.New(io.Discard, "", 0))),
		address: address, login: &authn.Basic{Username: user, Password: password}, fluxCRDs: fluxCRDs, projects: projects,
	}
}

// Public reports whether a request only reads a stand-in. Those need no credentials, as their originals need none.
// A blob is read from any repository by its digest, but only a manifest tells that.
func Public(r *http.Request) bool {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	// The handler lists all repositories at any path that ends in _catalog.
	return reads && strings.HasPrefix(r.URL.Path, "/v2/simulated/") && r.URL.Path == path.Clean(r.URL.Path) && path.Base(r.URL.Path) != "_catalog"
}

// Request says which source to stand in for, and what its readers expect in it.
type Request struct {
	URL, Version string
	// Paths and Components are directories that kustomize will read.
	Paths, Components []string
}

// Mirror serves a stand-in for an oci:// URL under tag, and returns its URL.
func (r *Registry) Mirror(ctx context.Context, url, tag string) (string, error) {
	location, isOCI := strings.CutPrefix(url, "oci://")
	_, repository, _ := strings.Cut(location, "/")
	if !isOCI || repository == "" {
		return "", fmt.Errorf("cannot mirror %q: want a URL like oci://host/path", url)
	}
	repository = r.address + "/simulated/" + repository
	if _, err := r.push(ctx, Request{URL: url, Version: tag}, repository+":"+tag); err != nil {
		return "", fmt.Errorf("cannot mirror %s: %w", url, err)
	}
	return "oci://" + repository, nil
}

// Tarball is a stand-in as Flux's controllers download it.
type Tarball struct {
	URL, Digest string
}

// Tarball serves a stand-in. The same request gives the same digest.
func (r *Registry) Tarball(ctx context.Context, request Request) (Tarball, error) {
	request.Paths = slices.Compact(slices.Sorted(slices.Values(request.Paths)))
	request.Components = slices.Compact(slices.Sorted(slices.Values(request.Components)))
	key := fmt.Sprintf("%q", request)
	if known, ok := r.tarballs.Load(key); ok {
		return known.(Tarball), nil
	}
	artifact, err := r.push(ctx, request, r.address+"/simulated:latest")
	if err != nil {
		return Tarball{}, err
	}
	manifest, err := artifact.Image.Manifest()
	if err != nil {
		return Tarball{}, err
	}
	digest := manifest.Layers[0].Digest.String()
	tarball := Tarball{URL: "http://" + r.address + "/v2/simulated/blobs/" + digest, Digest: digest}
	r.tarballs.Store(key, tarball)
	return tarball, nil
}

func (r *Registry) push(ctx context.Context, request Request, reference string) (*release.Artifact, error) {
	tag, err := name.NewTag(reference, name.Insecure, name.StrictValidation)
	if err != nil {
		return nil, err
	}
	files, err := r.files(request)
	if err != nil {
		return nil, err
	}
	artifact, err := release.Pack(files)
	if err != nil {
		return nil, err
	}
	return artifact, remote.Write(tag, artifact.Image, remote.WithContext(ctx), remote.WithAuth(r.login))
}

// files gives Flux's manifests for Flux, and for anything else a
// kustomization wherever one is expected, empty unless the project is known.
func (r *Registry) files(request Request) ([]release.File, error) {
	if strings.HasSuffix(request.URL, "/flux-manifests") {
		manifests, err := fluxManifests(request.Version, r.fluxCRDs)
		return []release.File{{Path: "gotk-components.yaml", Content: manifests}}, err
	}
	content := map[string]string{"SIMULATED": "The sandbox made up this content.\n"}
	add := func(dirs []string, header string) {
		for _, dir := range dirs {
			content[path.Join("/", dir, "kustomization.yaml")[1:]] = header + "\nresources: []\n"
		}
	}
	add(request.Components, "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component")
	add(request.Paths, "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization")
	if objects, known := r.projects[strings.TrimSuffix(path.Base(request.URL), ".git")]; known {
		manifests, err := documents(objects)
		if err != nil {
			return nil, err
		}
		for _, dir := range request.Paths {
			kustomization := path.Join("/", dir, "kustomization.yaml")[1:]
			content[kustomization] = strings.Replace(content[kustomization], "[]", "[simulated.yaml]", 1)
			content[path.Join("/", dir, "simulated.yaml")[1:]] = string(manifests)
		}
	}
	var files []release.File
	for _, file := range slices.Sorted(maps.Keys(content)) {
		files = append(files, release.File{Path: file, Content: []byte(content[file])})
	}
	return files, nil
}
