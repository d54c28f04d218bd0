package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"sigs.k8s.io/yaml"
)

// Flux's media types, so that `flux pull artifact` reads a release.
const (
	configMediaType  types.MediaType = "application/vnd.cncf.flux.config.v1+json"
	contentMediaType types.MediaType = "application/vnd.cncf.flux.content.v1.tar+gzip"
)

// artifactFormat is the version of the artifact's layout.
const artifactFormat = 1

// Artifact is a release packed for a registry. The same release gives the same bytes.
type Artifact struct {
	Image v1.Image
	// Digest is the manifest's. Flux reports it as the revision.
	Digest v1.Hash
}

// Name is the artifact's tag, and the name of its OCIRepository.
func (a *Artifact) Name() string { return namePrefix + a.Digest.Hex[:12] }

const namePrefix = "release-"

// IsRevisionOf reports whether a revision in Flux's status is that of the named artifact.
func IsRevisionOf(revision, name string) bool {
	return strings.HasPrefix(revision, "sha256:"+strings.TrimPrefix(name, namePrefix))
}

// File is one file of an artifact.
type File struct {
	Path    string
	Content []byte
}

// Files returns the content of the artifact: an index, and a folder per unit.
func (r *Release) Files() ([]File, error) {
	// The index holds the units' specs, so that a change to one of them alone
	// still makes a new revision, which Flux then applies in dependency order.
	index := map[string]any{"format": artifactFormat, "cluster": r.Cluster, "namespace": r.Namespace, "context": r.Context}
	specs := map[string]any{}
	files := []File{{Path: "release.yaml"}}
	for _, u := range r.Units {
		specs[u.Name] = r.spec(u)
		var content bytes.Buffer
		for _, o := range u.Objects {
			doc, err := yaml.Marshal(o.Object)
			if err != nil {
				return nil, fmt.Errorf("unit %s: %w", u.Name, err)
			}
			content.WriteString("---\n")
			content.Write(doc)
		}
		resources := "[]"
		if len(u.Objects) > 0 {
			resources = "[objects.yaml]"
			files = append(files, File{unitPath(u.Name) + "/objects.yaml", content.Bytes()})
		}
		files = append(files, File{
			unitPath(u.Name) + "/kustomization.yaml",
			[]byte("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: " + resources + "\n"),
		})
	}
	index["units"] = specs
	var err error
	files[0].Content, err = yaml.Marshal(index)
	return files, err
}

func unitPath(name string) string { return "units/" + name }

// Artifact packs the release.
func (r *Release) Artifact() (*Artifact, error) {
	files, err := r.Files()
	if err != nil {
		return nil, err
	}
	return Pack(files)
}

// Pack makes a Flux artifact of files.
func Pack(files []File) (*Artifact, error) {
	var layer bytes.Buffer
	zw := gzip.NewWriter(&layer)
	tw := tar.NewWriter(zw)
	for _, f := range files {
		if err := tw.WriteHeader(&tar.Header{Name: f.Path, Mode: 0o644, Size: int64(len(f.Content))}); err != nil {
			return nil, err
		}
		if _, err := tw.Write(f.Content); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(tw.Close(), zw.Close()); err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), configMediaType)
	image, err := mutate.AppendLayers(base, static.NewLayer(layer.Bytes(), contentMediaType))
	if err != nil {
		return nil, err
	}
	digest, err := image.Digest()
	if err != nil {
		return nil, err
	}
	return &Artifact{Image: image, Digest: digest}, nil
}
