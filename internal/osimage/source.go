package osimage

import (
	"fmt"
	"net/url"
	"strings"
)

// Attributes that say how to get an image.
const (
	// Digest is that of an oci:// image's manifest. It comes from the lock.
	Digest = "manifest-digest"
	// PublicKey is the cosign key that an oci:// image must be signed with.
	PublicKey = "cosign_publickey"
	// Compression is none for an image that must be served as it is downloaded.
	Compression = "compression"
	// Size is the unpacked image's, in bytes.
	Size = "size"
)

// KeyHint says what to do about a registry of images that has no key.
const KeyHint = "Give it the key that its images are signed with, or set security.os_images.skip_signing_check to true."

// What a release tells the image server.
const (
	// InfoConfigMap has a cluster's own images, under InfoKey.
	InfoConfigMap = "os-images-info"
	// InheritedConfigMap is a workload cluster's copy of the management cluster's.
	InheritedConfigMap = "kyverno-cloned-os-images-info-capm3"
	InfoKey            = "values.yaml"
	// ServeAnnotation, on InfoConfigMap, lists the checksums to download. Without it, all are.
	ServeAnnotation = "coppice.dev/serve"
	// SourcesSecret has the URIs that are secret, by checksum.
	SourcesSecret = "os-images-sources"
)

// The image server.
const (
	// ServerUnit deploys it.
	ServerUnit = "os-image-server"
	// ServedUnit holds a cluster's machines back until it has their images.
	ServedUnit = "os-images-served"
	// ServerImage is its container image in the site's registry. The tag changes
	// whenever the unit asks something of the program that an older one cannot do.
	ServerImage = "coppice:server-2"
	// HealthPath answers while it runs, whatever it still lacks.
	HealthPath = "/healthz"
	// SumSuffix turns an image's URL into that of its checksum file.
	SumSuffix = ".sha256sum"
)

// IsChecksum reports whether text is a SHA-256 in lower-case hexadecimal.
func IsChecksum(text string) bool { return checksum.MatchString(text) }

// SplitPath undoes Image.Path on a URL's decoded path.
func SplitPath(path string) (sha256, filename string, ok bool) {
	sha256, filename, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return sha256, filename, IsChecksum(sha256) && filename != "" && !strings.Contains(filename, "/")
}

// Served returns the checksum and file name in a URL of an image server.
func Served(address string) (sha256, filename string, ok bool) {
	u, err := url.Parse(address)
	if err != nil {
		return "", "", false
	}
	return SplitPath(u.Path)
}

// Short abbreviates a checksum or a digest for a message.
func Short(sum string) string { return fmt.Sprintf("%.12s", strings.TrimPrefix(sum, "sha256:")) }
