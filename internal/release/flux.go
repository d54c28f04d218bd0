package release

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Origin is the release registry as Flux reaches it.
type Origin struct {
	// Address is a host and an optional path, without a scheme.
	Address            string
	PlainHTTP          bool
	CA                 string
	Username, Password string
}

// Delivery is what coppice writes to a cluster for Flux to apply a release.
type Delivery struct {
	Artifact *Artifact
	// Source is the release's own OCIRepository, pinned by digest.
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
	if err := r.addSource(d, from); err != nil {
		return nil, err
	}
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
func (u Unit) Verbatim() bool {
	s := u.Spec
	return s.KubeConfig == nil && s.PostBuild == nil && s.CommonMetadata == nil && s.Decryption == nil &&
		s.TargetNamespace+s.NamePrefix+s.NameSuffix == "" && len(s.Patches)+len(s.Images)+len(s.Ignore) == 0
}

// Kustomization returns the Kustomization that applies a unit from the named OCIRepository.
func (r *Release) Kustomization(u Unit, source string) (*unstructured.Unstructured, error) {
	spec := r.spec(u)
	spec.SourceRef = kustomizev1.CrossNamespaceSourceReference{Kind: "OCIRepository", Name: source}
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

func (r *Release) addSource(d *Delivery, from Origin) error {
	spec := map[string]any{
		"url":      "oci://" + from.Address + "/" + r.Repository(),
		"ref":      map[string]any{"digest": d.Artifact.Digest.String()},
		"interval": "24h",
		// Without rules of its own, Flux drops files by name, such as *.zip.
		"layerSelector": map[string]any{"mediaType": string(contentMediaType), "operation": "copy"},
	}
	if from.PlainHTTP {
		spec["insecure"] = true
	}
	secret := func(field, name, secretType, key, content string) {
		s := r.object("v1", "Secret", name)
		s.Object["type"] = secretType
		s.Object["data"] = map[string]any{key: base64.StdEncoding.EncodeToString([]byte(content))}
		d.SourceSecrets = append(d.SourceSecrets, s)
		spec[field] = map[string]any{"name": name}
	}
	if from.Username != "" {
		host, _, _ := strings.Cut(from.Address, "/")
		config, err := json.Marshal(map[string]any{"auths": map[string]any{
			host: map[string]string{"username": from.Username, "password": from.Password},
		}})
		if err != nil {
			return err
		}
		secret("secretRef", "coppice-registry-auth", "kubernetes.io/dockerconfigjson", ".dockerconfigjson", string(config))
	}
	if from.CA != "" {
		secret("certSecretRef", "coppice-registry-ca", "Opaque", "ca.crt", from.CA)
	}
	d.Source = r.object("source.toolkit.fluxcd.io/v1", "OCIRepository", d.Artifact.Name())
	d.Source.Object["spec"] = spec
	return nil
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
