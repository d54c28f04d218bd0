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

	"coppice.dev/coppice/internal/yamltext"
)

// Flux's media types, so that `flux pull artifact` reads a release.
const (
	configMediaType  types.MediaType = "application/vnd.cncf.flux.config.v1+json"
	contentMediaType types.MediaType = "application/vnd.cncf.flux.content.v1.tar+gzip"
)

// artifactFormat is the version of the artifact's layout.
const artifactFormat = 1

// Artifact is a release packed for a registry or for Git. The same release gives the same bytes.
type Artifact struct {
	// One of Image and Commit is set.
	Image  v1.Image
	Commit *Commit
	Digest Revision
}

// Revision identifies an artifact: the digest of an image's manifest, or a commit and its branch.
type Revision struct {
	v1.Hash
	Branch string
}

// String writes it as Flux reports it.
func (r Revision) String() string {
	if r.Branch == "" {
		return r.Hash.String()
	}
	return r.Branch + "@" + r.Hash.String()
}

// Name is the name of the artifact's source in Flux, and an image's tag.
func (a *Artifact) Name() string { return namePrefix + a.Digest.Hex[:12] }

const namePrefix = "release-"

// IsRevisionOf reports whether a revision in Flux's status is that of the named artifact.
func IsRevisionOf(revision, name string) bool {
	_, hash, found := strings.Cut(revision, ":")
	return found && strings.HasPrefix(hash, strings.TrimPrefix(name, namePrefix))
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
			doc, err := yamltext.Marshal(u.packed(o).Object)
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
	files[0].Content, err = yamltext.Marshal(index)
	return files, err
}

func unitPath(name string) string { return "units/" + name }

// Artifact packs the release.
func (r *Release) Artifact() (*Artifact, error) {
	files, err := r.Files()
	if err != nil {
		return nil, err
	}
	if r.Git != nil {
		return commit(files, r.Git.Prefix+"/"+r.Repository()), nil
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
	return &Artifact{Image: image, Digest: Revision{Hash: digest}}, nil
}
