// Package osimage describes OS images: their attributes, how a cluster chooses
// one, where it is served, and the lock that records what a registry said.
package osimage

import (
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Attributes that coppice reads. An image may have any others.
const (
	URI               = "uri"
	Filename          = "filename"
	SHA256            = "sha256"
	Format            = "image-format"
	Flavor            = "k8s-flavor"
	KubernetesVersion = "k8s-version"
	// GlanceID names an image that is in Glance already.
	GlanceID = "openstack_glance_uuid"
)

// Image is an image's attributes.
type Image map[string]string

// Set is images by key.
type Set map[string]Image

var checksum = regexp.MustCompile(`^[0-9a-f]{64}$`)

// HasChecksum reports whether the image has a well-formed SHA-256.
func (i Image) HasChecksum() bool { return checksum.MatchString(i[SHA256]) }

// Unlocked reports whether only a registry knows what the image is.
func (i Image) Unlocked() bool { return strings.HasPrefix(i[URI], "oci://") && i[SHA256] == "" }

// Path is where the image server has the image. It holds the checksum, so
// that two builds under one file name coexist.
func (i Image) Path() string {
	name := i[Filename]
	if name == "" {
		address, _, _ := strings.Cut(i[URI], "?")
		name = strings.TrimSuffix(path.Base(address), ".gz")
	}
	return "/" + i[SHA256] + "/" + url.PathEscape(name)
}

// Servable reports whether a request for Path gives the image.
func (i Image) Servable() bool {
	_, name, ok := Served(i.Path())
	return ok && name != "." && name != ".." && !strings.HasSuffix(name, SumSuffix)
}

// GlanceName is the name in Glance of the image with this SHA-256. It reaches
// machine templates, so it never changes.
func GlanceName(sha256 string) string { return "sha256-" + sha256 }

// Keys returns the keys, sorted.
func (s Set) Keys() []string { return slices.Sorted(maps.Keys(s)) }

// Info returns the content of an os-images-info ConfigMap: the images that are not Unlocked.
func (s Set) Info() string {
	known := Set{}
	for key, image := range s {
		if !image.Unlocked() {
			known[key] = image
		}
	}
	return string(marshal(map[string]Set{"os_images": known}))
}

func marshal(v any) []byte {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(v) // maps of text always encode
	return []byte(text.String())
}
