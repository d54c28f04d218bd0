package catalog

import (
	"strings"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/values"
)

// Security is the part of Sylva's top-level security that coppice has.
type Security struct {
	DefaultKey string       `json:"default_cosign_public_key" doc:"The key that Sylva signs with."`
	OSImages   ImageSigning `json:"os_images"`
}

// ImageSigning says how OS images are verified.
type ImageSigning struct {
	Skip      *bool  `json:"skip_signing_check" doc:"true verifies no image. With false, the default of a Sylva environment, each of os_images_oci_registries must have a key."`
	PublicKey string `json:"cosign_public_key" doc:"The key of the images in the registry named sylva. By default security.default_cosign_public_key."`
}

func (s ImageSigning) skipped() bool  { return s.Skip != nil && *s.Skip }
func (s ImageSigning) required() bool { return s.Skip != nil && !*s.Skip }

// isSecuritySetting reports whether a path is a key of security. Sylva has others there than coppice.
func isSecuritySetting(path values.Path) bool { return len(path) == 2 && path[0] == "security" }

// withSigningKey returns an image with the key that it is verified with, or with none. Whoever downloads it verifies.
func (c *Catalog) withSigningKey(key string, image *values.Node) *values.Node {
	switch public := image.At(osimage.PublicKey); {
	case public.AsText() == "":
	case c.Values.Security.OSImages.skipped():
		return image.With(values.Path{osimage.PublicKey}, nil)
	case !strings.HasPrefix(image.At(osimage.URI).AsText(), "oci://"):
		c.in.Problems.Reject(public, "Remove it, or publish the image in a registry.", "os_images.%s.%s cannot be verified: only an oci:// image has a signature", key, osimage.PublicKey)
	}
	return image
}
