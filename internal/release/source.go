package release

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Access is how Flux reaches a release, whatever that holds.
type Access struct {
	// Spec is that of the release's source. Its digest or commit means nothing.
	Spec map[string]any
	// Secrets are those that Spec names.
	Secrets []*unstructured.Unstructured
}

// Access returns what Delivery would tell Flux of an origin, without packing the release.
func (r *Release) Access(from Origin) (Access, error) {
	d := &Delivery{Artifact: &Artifact{}}
	if r.Git != nil {
		d.Artifact.Digest.Branch = r.Git.Prefix + "/" + r.Repository()
		spec := r.gitSource(d, from.Git)
		return Access{spec, d.SourceSecrets}, nil
	}
	spec, err := r.registrySource(d, from)
	return Access{spec, d.SourceSecrets}, err
}
