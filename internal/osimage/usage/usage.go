// Package usage finds what refers to each OS image, in a management cluster or
// in rendered releases.
package usage

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/release"
)

// The kinds that refer to images.
const (
	ConfigMap = "ConfigMap"
	Template  = "Metal3MachineTemplate"
	Machine   = "Metal3Machine"
	Host      = "BareMetalHost"
)

// Reference is an object that names an image.
type Reference struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
}

// Image is what is known of one checksum.
type Image struct {
	Filename string
	// References keep it from being pruned.
	References []Reference
	// Wanted is set when the server must have it.
	Wanted bool
	// Sources are the descriptions of it that say where to get it. SecretSources are those whose URI is secret.
	Sources, SecretSources []osimage.Image

	// hidden holds the descriptions that lack a URI, by namespace.
	hidden map[string]osimage.Image
}

// Usage is the images that some objects name.
type Usage struct {
	// Images are by checksum. One that only a copy of the management cluster's ConfigMap has is without References.
	Images map[string]*Image
	// Faults are the objects that could not be understood, and so may refer to any image.
	Faults []error

	// clusters holds the name of each namespace's cluster.
	clusters map[string]string
}

// InUse reports whether anything refers to a checksum.
func (u *Usage) InUse(sha256 string) bool {
	return u.Images[sha256] != nil && len(u.Images[sha256].References) > 0
}

// References returns what refers to a checksum, in a stable order.
func (u *Usage) References(sha256 string) []Reference {
	references := []Reference{}
	if image := u.Images[sha256]; image != nil {
		for _, r := range image.References {
			r.Cluster = cmp.Or(u.clusters[r.Namespace], r.Namespace)
			references = append(references, r)
		}
	}
	slices.SortFunc(references, func(a, b Reference) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(references)
}

// Of returns what some releases will refer to once they are applied.
func Of(releases ...*release.Release) *Usage {
	u := &Usage{Images: map[string]*Image{}, clusters: map[string]string{}}
	for _, r := range releases {
		u.addRelease(r)
	}
	return u
}

func (u *Usage) addRelease(r *release.Release) {
	u.name(r.Namespace, r.Cluster)
	for _, unit := range r.Units {
		for _, o := range unit.Objects {
			u.add(o)
		}
		for _, s := range unit.Secrets {
			if s.Object.GetName() == osimage.SourcesSecret {
				u.addSecret(s.Object)
			}
		}
	}
}

func (u *Usage) name(namespace, cluster string) {
	u.clusters[namespace] = cmp.Or(cluster, u.clusters[namespace])
}

func (u *Usage) image(sha256 string) *Image {
	if u.Images[sha256] == nil {
		u.Images[sha256] = &Image{hidden: map[string]osimage.Image{}}
	}
	return u.Images[sha256]
}

func (u *Usage) refer(o *unstructured.Unstructured, sha256 string) *Image {
	u.name(o.GetNamespace(), o.GetLabels()[clusterv1.ClusterNameLabel])
	image := u.image(sha256)
	image.References = append(image.References, Reference{Namespace: o.GetNamespace(), Kind: o.GetKind(), Name: o.GetName()})
	return image
}

func (u *Usage) add(o *unstructured.Unstructured) {
	switch o.GetKind() {
	case ConfigMap:
		if o.GetName() == osimage.InfoConfigMap || o.GetName() == osimage.InheritedConfigMap {
			u.addInfo(o)
		}
	case Template:
		u.addURL(o, "spec", "template", "spec", "image", "url")
	case Machine:
		u.addURL(o, "spec", "image", "url")
	case Host:
		u.addURL(o, "spec", "image", "url")
		u.addURL(o, "status", "provisioning", "image", "url")
	}
}

func (u *Usage) addURL(o *unstructured.Unstructured, field ...string) {
	address, _, _ := unstructured.NestedString(o.Object, field...)
	if sha256, filename, ok := osimage.Served(address); ok {
		image := u.refer(o, sha256)
		image.Wanted, image.Filename = true, cmp.Or(image.Filename, filename)
	}
}

func (u *Usage) addInfo(o *unstructured.Unstructured) {
	text, _, _ := unstructured.NestedString(o.Object, "data", osimage.InfoKey)
	var info struct {
		Images osimage.Set `yaml:"os_images"`
	}
	if err := yaml.Unmarshal([]byte(text), &info); err != nil || info.Images == nil {
		u.Faults = append(u.Faults, fmt.Errorf("the ConfigMap %s/%s has no map os_images under %s: apply its cluster again, or delete it", o.GetNamespace(), o.GetName(), osimage.InfoKey))
		return
	}
	// A copy only says where images are. What its cluster takes from it is in the annotation.
	own := o.GetName() == osimage.InfoConfigMap
	listed, limited := o.GetAnnotations()[osimage.ServeAnnotation]
	for _, key := range info.Images.Keys() {
		described := info.Images[key]
		if !described.HasChecksum() {
			continue
		}
		image := u.image(described[osimage.SHA256])
		if own {
			u.refer(o, described[osimage.SHA256])
			image.Wanted = image.Wanted || !limited
		}
		if filename, err := url.PathUnescape(path.Base(described.Path())); err == nil && filename != "." {
			image.Filename = cmp.Or(image.Filename, filename)
		}
		if described[osimage.URI] == "" {
			image.hidden[o.GetNamespace()] = described
		} else {
			image.Sources = addSource(image.Sources, described)
		}
	}
	for sha256 := range strings.SplitSeq(listed, ",") {
		if own && osimage.IsChecksum(sha256) {
			u.refer(o, sha256).Wanted = true
		}
	}
}

// addSecret completes the descriptions of its namespace, which must have been added.
func (u *Usage) addSecret(o *unstructured.Unstructured) {
	data, _, _ := unstructured.NestedStringMap(o.Object, "data")
	for sha256, encoded := range data {
		uri, err := base64.StdEncoding.DecodeString(encoded)
		if image := u.Images[sha256]; err == nil && image != nil && image.hidden[o.GetNamespace()] != nil {
			source := maps.Clone(image.hidden[o.GetNamespace()])
			source[osimage.URI] = string(uri)
			image.SecretSources = addSource(image.SecretSources, source)
		}
	}
}

func addSource(sources []osimage.Image, source osimage.Image) []osimage.Image {
	if slices.ContainsFunc(sources, func(known osimage.Image) bool { return maps.Equal(known, source) }) {
		return sources
	}
	return append(sources, source)
}
