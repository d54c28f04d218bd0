package catalog

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

// usableImages returns the images that the cluster can choose from: its own, then those that it inherits.
func (c *Catalog) usableImages() []*values.Node {
	var images []*values.Node
	for i, set := range []*values.Node{c.images, c.in.Values.At(inheritedKey, "os_images")} {
		for _, key := range set.Keys() {
			if i == 0 || c.inheritsImages() {
				images = append(images, set.Fields[key])
			}
		}
	}
	return images
}

// neededImages returns the checksums that the cluster's hosts download from the image server, sorted.
func (c *Catalog) neededImages() []string {
	needed, usable := map[string]bool{}, map[string]bool{}
	for _, image := range c.usableImages() {
		usable[image.At(osimage.SHA256).AsText()] = true
	}
	for _, o := range c.Cluster.Objects {
		address, _, _ := unstructured.NestedString(o.Object, "spec", "template", "spec", "image", "url")
		sha256, _, ok := osimage.Served(address)
		if ok && usable[sha256] {
			needed[sha256] = true
		}
	}
	return slices.Sorted(maps.Keys(needed))
}

// serveAnnotation lists what the server downloads for this cluster: what it needs,
// and on bare metal all of os_images. sylva_diskimagebuilder_images is a menu of hundreds of gigabytes.
func (c *Catalog) serveAnnotation() map[string]string {
	wanted := c.neededImages()
	for _, key := range c.Value("os_images").Keys() {
		image := c.images.At(key)
		if sha256 := image.At(osimage.SHA256); c.Cluster.Spec.Providers.Infrastructure == "capm3" && !sha256.HasSecret() && osimage.IsChecksum(sha256.AsText()) && !image.At(osimage.URI).Absent() {
			wanted = append(wanted, sha256.Text)
		}
	}
	slices.Sort(wanted)
	return map[string]string{osimage.ServeAnnotation: strings.Join(slices.Compact(wanted), ",")}
}

// checkImageSecrets allows one secret in an image: the URL of a web server, which has a route to a Secret.
func (c *Catalog) checkImageSecrets(key string, image *values.Node) {
	path := values.Path{"os_images", key}
	switch uri := image.At(osimage.URI); {
	case !uri.HasSecret():
	case strings.HasPrefix(uri.AsText(), "oci://"):
		c.in.Problems.Reject(uri, "Put it in values.yaml, and the credentials in os_image_server.registry_auth.", "%s is a secret, and the lock would show it", path.Child(osimage.URI))
	case image.At(osimage.Filename).Absent():
		c.in.Problems.Errorf(image.Pos, "Set its filename.", "%s cannot take its file name from a uri that is a secret", path)
	}
	for _, attribute := range image.Keys() {
		if attribute != osimage.URI {
			c.decoder().Public(path.Child(attribute), image.Fields[attribute])
		}
	}
}

// needSecretSources gives a scope's unit the Secret with the URIs that its ConfigMaps must leave out.
// Its name is fixed, so that the server need not be allowed to read any other.
func (c *Catalog) needSecretSources(scope resolve.Scope) {
	uris, needed, owned := map[string]string{}, c.neededImages(), len(c.images.Keys())
	for i, image := range c.usableImages() {
		sha256, own := image.At(osimage.SHA256).AsText(), i < owned
		if uri := image.At(osimage.URI); uri.HasSecret() && osimage.IsChecksum(sha256) && uris[sha256] == "" && (own || slices.Contains(needed, sha256)) {
			uris[sha256] = uri.Text
		}
	}
	if len(uris) > 0 {
		secret := c.salt().Secret(c.in.Namespace, osimage.SourcesSecret, uris)
		secret.SetName(osimage.SourcesSecret)
		c.need(scope, secret)
	}
}

// awaitImages gives a Kustomization's health check that passes once the server has published the needed images.
func (c *Catalog) awaitImages(call *resolve.Call, _ []any) (string, error) {
	conditions := []string{fmt.Sprintf("has(data.%s)", osimage.ServedKey)}
	for _, sha256 := range c.neededImages() {
		conditions = append(conditions, fmt.Sprintf("data.%s.contains('%s')", osimage.ServedKey, sha256))
	}
	if len(conditions) == 1 {
		return call.Typed(fields{}), nil
	}
	return call.Typed(fields{
		"healthChecks":     []fields{{"apiVersion": "v1", "kind": "ConfigMap", "namespace": osimage.ServerNamespace, "name": osimage.StatusConfigMap}},
		"healthCheckExprs": []fields{{"apiVersion": "v1", "kind": "ConfigMap", "current": strings.Join(conditions, " && ")}},
	}), nil
}

// checkImageServerValues warns of a workload cluster's settings for a server that is the management cluster's.
func (c *Catalog) checkImageServerValues() {
	for _, key := range []string{"os_image_server", "oci_registry_extra_ca_certs", "oci_registry_insecure"} {
		c.in.Values.At(key).Leaves(func(_ values.Path, leaf *values.Node) {
			if c.in.Workload && !leaf.Pos.BuiltIn() {
				c.in.Problems.Warnf(leaf.Pos, "Set it in the management cluster's values.", "%s is ignored in a workload cluster", key)
			}
		})
	}
}

// NewForImages resolves and checks only the values that name images and say how
// to reach them, since the rest may not be right until the images are locked.
func NewForImages(in Input) *Catalog {
	c := newCatalog(in)
	resolved := in.Values.Pick()
	for _, t := range []reflect.Type{reflect.TypeFor[ImageValues](), reflect.TypeFor[ImageServerValues]()} {
		for key := range values.Fields(t) {
			if n := c.Value(key); n != nil {
				resolved.Fields[key] = n
			}
		}
	}
	values.Decoder{Problems: in.Problems, Unknown: func(path values.Path, _ *values.Node) (bool, []string) {
		return isSecuritySetting(path), nil
	}}.Decode(nil, resolved, &c.Values)
	c.images = c.ownImages()
	return c
}

// RegistryImages returns the cluster's oci:// images as the values have them, locked or not.
func (c *Catalog) RegistryImages() []osimage.Image {
	var images []osimage.Image
	for _, key := range c.images.Keys() {
		n := c.images.Fields[key]
		if uri := n.At(osimage.URI); strings.HasPrefix(uri.AsText(), "oci://") {
			images = append(images, osimage.Image{
				osimage.URI: uri.Text, osimage.PublicKey: n.At(osimage.PublicKey).AsText(), osimage.SHA256: c.Value("os_images", key, osimage.SHA256).AsText(),
			})
		}
	}
	return images
}
