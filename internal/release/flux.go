package release

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"coppice.dev/coppice/internal/settings"
)

// Origin is the release registry as Flux reaches it.
type Origin struct {
	// Address is a host and an optional path, without a scheme.
	Address            string
	PlainHTTP          bool
	CA                 string
	Username, Password string
	// Git is for the releases that are delivered from there.
	Git Git
}

// OriginOf describes a site's registry to Flux. A site without one gets an
// address that cannot resolve, which is enough to render.
func OriginOf(r settings.Registry) Origin {
	return Origin{
		Address: cmp.Or(r.Pull, "registry.invalid"), PlainHTTP: r.PlainHTTP, CA: r.CA, Username: r.Username, Password: r.Password,
		Git: Git{URL: r.Git.URL, CA: r.Git.CA, Username: r.Git.Username, Password: r.Git.Password},
	}
}

// Delivery is what coppice writes to a cluster for Flux to apply a release.
type Delivery struct {
	Artifact *Artifact
	// Source is the release's own OCIRepository or GitRepository, pinned by digest or commit.
	Source *unstructured.Unstructured
	// SourceSecrets hold the registry's credentials and CA, if it has any.
	SourceSecrets []*unstructured.Unstructured
	// Kustomizations has one entry per unit, by name.
	Kustomizations map[string]*unstructured.Unstructured
}

// Repository is the path of the release's artifacts below a registry's address.
func (r *Release) Repository() string { return r.Namespace + "/" + r.Cluster }

// Delivery packs the release and describes it to Flux.
func (r *Release) Delivery(from Origin) (*Delivery, error) {
	artifact, err := r.Artifact()
	if err != nil {
		return nil, err
	}
	d := &Delivery{Artifact: artifact, Kustomizations: map[string]*unstructured.Unstructured{}}
	var spec map[string]any
	if r.Git != nil {
		spec = r.gitSource(d, from.Git)
	} else if spec, err = r.registrySource(d, from); err != nil {
		return nil, err
	}
	spec["interval"] = "24h"
	d.Source = r.object(sourcev1.GroupVersion.String(), r.sourceKind(), artifact.Name())
	d.Source.Object["spec"] = spec
	for _, u := range r.Units {
		if d.Kustomizations[u.Name], err = r.Kustomization(u, artifact.Name()); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// ContentAnnotation holds a hash of a unit's objects. It is only set where
// plan cannot compare them with the live ones.
const ContentAnnotation = "coppice.dev/content"

// Verbatim reports whether Flux applies the unit's objects as they are, to the cluster that holds the release.
// All that the unit cluster can ignore is IgnoreHostPower, which a plan allows for.
func (u Unit) Verbatim() bool {
	s := u.Spec
	return s.KubeConfig == nil && s.PostBuild == nil && s.CommonMetadata == nil && s.Decryption == nil &&
		s.TargetNamespace+s.NamePrefix+s.NameSuffix == "" && len(s.Patches)+len(s.Images) == 0 && (len(s.Ignore) == 0 || u.Name == ClusterUnit)
}

// Kustomization returns the Kustomization that applies a unit from the named source.
func (r *Release) Kustomization(u Unit, source string) (*unstructured.Unstructured, error) {
	spec := r.spec(u)
	spec.SourceRef = kustomizev1.CrossNamespaceSourceReference{Kind: r.sourceKind(), Name: source}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	if err != nil {
		return nil, fmt.Errorf("unit %s: %w", u.Name, err)
	}
	k := r.object(kustomizev1.GroupVersion.String(), kustomizev1.KustomizationKind, u.Name)
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, u.Labels)
	maps.Copy(annotations, u.Annotations)
	labels[ClusterLabel], labels[UnitLabel] = r.Cluster, u.Name
	if !u.Verbatim() {
		annotations[ContentAnnotation] = Hash(u.Objects)
	}
	k.SetLabels(labels)
	if len(annotations) > 0 {
		k.SetAnnotations(annotations)
	}
	k.Object["spec"] = fields
	return k, nil
}

// spec is a unit's Kustomization spec, less its source.
func (r *Release) spec(u Unit) kustomizev1.KustomizationSpec {
	spec := *u.Spec.DeepCopy()
	spec.Path = "./" + unitPath(u.Name)
	for _, name := range u.DependsOn {
		spec.DependsOn = append(spec.DependsOn, kustomizev1.DependencyReference{Name: name})
	}
	return spec
}

// SourceKinds are the kinds of source that a release may have.
func SourceKinds() []schema.GroupVersionKind {
	return []schema.GroupVersionKind{sourcev1.GroupVersion.WithKind(sourcev1.OCIRepositoryKind), sourcev1.GroupVersion.WithKind(sourcev1.GitRepositoryKind)}
}

func (r *Release) sourceKind() string {
	if r.Git != nil {
		return sourcev1.GitRepositoryKind
	}
	return sourcev1.OCIRepositoryKind
}

// addSecret gives the source a Secret, and returns the reference to it.
func (r *Release) addSecret(d *Delivery, name, secretType string, data map[string]string) map[string]any {
	encoded := map[string]any{}
	for key, content := range data {
		encoded[key] = base64.StdEncoding.EncodeToString([]byte(content))
	}
	s := r.object("v1", "Secret", name)
	s.Object["type"], s.Object["data"] = secretType, encoded
	d.SourceSecrets = append(d.SourceSecrets, s)
	return map[string]any{"name": name}
}

func (r *Release) registrySource(d *Delivery, from Origin) (spec map[string]any, err error) {
	spec = map[string]any{
		"url": "oci://" + from.Address + "/" + r.Repository(),
		"ref": map[string]any{"digest": d.Artifact.Digest.String()},
		// Without rules of its own, Flux drops files by name, such as *.zip.
		"layerSelector": map[string]any{"mediaType": string(contentMediaType), "operation": "copy"},
	}
	if from.PlainHTTP {
		spec["insecure"] = true
	}
	if from.Username != "" {
		host, _, _ := strings.Cut(from.Address, "/")
		config, err := json.Marshal(map[string]any{"auths": map[string]any{
			host: map[string]string{"username": from.Username, "password": from.Password},
		}})
		if err != nil {
			return nil, err
		}
		spec["secretRef"] = r.addSecret(d, "coppice-registry-auth", "kubernetes.io/dockerconfigjson", map[string]string{".dockerconfigjson": string(config)})
	}
	if from.CA != "" {
		spec["certSecretRef"] = r.addSecret(d, "coppice-registry-ca", "Opaque", map[string]string{"ca.crt": from.CA})
	}
	return spec, nil
}

func (r *Release) gitSource(d *Delivery, from Git) (spec map[string]any) {
	spec = map[string]any{
		// An address that cannot resolve is enough to render.
		"url": cmp.Or(from.URL, r.Git.URL, "https://git.invalid/releases.git"),
		// The branch only spares Flux the others.
		"ref": map[string]any{"branch": d.Artifact.Digest.Branch, "commit": d.Artifact.Digest.Hex},
	}
	access := map[string]string{"username": from.Username, "password": from.Password, "ca.crt": from.CA}
	if maps.DeleteFunc(access, func(_, content string) bool { return content == "" }); len(access) > 0 {
		spec["secretRef"] = r.addSecret(d, "coppice-git-access", "Opaque", access)
	}
	return spec
}

func (r *Release) object(apiVersion, kind, name string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	o.SetNamespace(r.Namespace)
	o.SetName(name)
	o.SetLabels(map[string]string{ClusterLabel: r.Cluster})
	return o
}
