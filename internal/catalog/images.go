package catalog

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/resolve"
	"coppice.dev/coppice/internal/values"
)

// inheritedKey is the top-level value that holds what a workload cluster takes from the management cluster.
const inheritedKey = "_inherited"

// ImageValues are the top-level values that name OS images.
type ImageValues struct {
	Images       map[string]map[string]values.Text `json:"os_images" doc:"OS images by key: each has a uri, and attributes such as sha256. Those of an oci:// image come from the lock."`
	Built        map[string]BuiltImage             `json:"sylva_diskimagebuilder_images" doc:"OS images in a registry, each at REGISTRY/KEY:TAG."`
	BuiltVersion string                            `json:"sylva_diskimagebuilder_version" doc:"The tag of the images in the registry named sylva."`
	BaseRegistry string                            `json:"sylva_base_oci_registry" doc:"Where Sylva's own artifacts are."`
	Registries   map[string]ImageRegistry          `json:"os_images_oci_registries" doc:"The registries of sylva_diskimagebuilder_images."`
	Security     Security                          `json:"security" doc:"How the signatures of OS images are verified."`
}

// BuiltImage is an image that its key names in a registry.
type BuiltImage struct {
	Registry string `json:"os_images_oci_registry" doc:"A key of os_images_oci_registries."`
}

// ImageRegistry is a registry of OS images.
type ImageRegistry struct {
	URL       string `json:"url" doc:"oci://HOST/PATH."`
	Tag       string `json:"tag"`
	PublicKey string `json:"cosign_publickey" doc:"The key that its images are signed with."`
	Enabled   *bool  `json:"enabled" doc:"false leaves its images out."`
}

// ownImages returns the cluster's images with what the lock says of them.
// Each attribute keeps its line, so that a plan can name it as a cause.
func (c *Catalog) ownImages() *values.Node {
	written := c.Value("os_images")
	images := written.Pick(written.Keys()...)
	for key, built := range c.Values.Built {
		at := c.Value("sylva_diskimagebuilder_images", key)
		registry, ok := c.Values.Registries[built.Registry]
		switch {
		case !ok:
			c.in.Problems.Reject(at, values.Suggest(built.Registry, slices.Collect(maps.Keys(c.Values.Registries))),
				"sylva_diskimagebuilder_images.%s names none of os_images_oci_registries", key)
		case registry.Enabled != nil && !*registry.Enabled, images.Fields[key] != nil:
		case !strings.HasPrefix(registry.URL, "oci://") || registry.Tag == "":
			c.in.Problems.Reject(c.Value("os_images_oci_registries", built.Registry), "Give it a url that starts with oci://, and a tag.",
				"os_images_oci_registries.%s is no registry", built.Registry)
		case registry.PublicKey == "" && c.Values.Security.OSImages.required():
			c.in.Problems.Reject(c.Value("os_images_oci_registries", built.Registry), osimage.KeyHint,
				"os_images_oci_registries.%s has no cosign_publickey, so its images cannot be verified", built.Registry)
		default:
			image := map[string]any{osimage.URI: strings.TrimSuffix(registry.URL, "/") + "/" + key + ":" + registry.Tag}
			if registry.PublicKey != "" {
				image["cosign_publickey"] = registry.PublicKey
			}
			images.Fields[key] = values.From(image, c.Value("os_images_oci_registries", built.Registry).Where("tag"), false)
		}
	}
	for key, image := range images.Fields {
		uri := image.At(osimage.URI).AsText()
		if scheme, _, _ := strings.Cut(uri, "://"); !slices.Contains([]string{"oci", "http", "https"}, scheme) && image.At(osimage.GlanceID).Absent() {
			c.in.Problems.Reject(image, "Give it a uri that starts with https://, http:// or oci://.", "os_images.%s does not say where the image is", key)
		} else if uri != "" && image.At(osimage.GlanceID).Absent() && !cluster.IsURL(uri, scheme) {
			c.in.Problems.Reject(image.At(osimage.URI), "Check its host and port, and percent-encode any space.", "os_images.%s.uri is no URL", key)
		}
		c.checkImageSecrets(key, image)
		c.checkAttributes(key, image)
		// The lock holds a registry's text, which is no template.
		locked := c.in.Values.At(osimage.LockKey, uri)
		image = c.withSigningKey(key, image)
		if images.Fields[key] = values.Merge(locked.At("attributes"), image); locked != nil {
			images.Fields[key] = images.Fields[key].With(values.Path{osimage.Digest}, locked.At("digest"))
		}
	}
	return images
}

// compressions are the names of those that an image's first bytes can show.
var compressions = []string{"none", "gz", "gzip", "xz", "bz2", "bzip2", "zst", "zstd"}

// checkAttributes judges those that steer a download. Wrong ones would be passed over in silence.
func (c *Catalog) checkAttributes(key string, image *values.Node) {
	path := values.Path{"os_images", key}
	if size := image.At(osimage.Size); size.AsText() != "" {
		if bytes, err := strconv.ParseInt(size.Text, 10, 64); err != nil || bytes <= 0 {
			c.in.Problems.Reject(size, "Give the unpacked image's size in bytes, without a unit.", "%s cannot be %s", path.Child(osimage.Size), size.Describe())
		}
	}
	if name := image.At(osimage.Compression); name.AsText() != "" && !slices.Contains(compressions, name.Text) {
		c.in.Problems.Reject(name, "Choose from "+strings.Join(compressions, ", ")+".", "%s cannot be %s", path.Child(osimage.Compression), name.Describe())
	}
}

func imageSet(n *values.Node) osimage.Set {
	set := osimage.Set{}
	for _, key := range n.Keys() {
		set[key] = osimage.Image{}
		for attribute, value := range n.Fields[key].Fields {
			if !value.Absent() && !value.Secret {
				set[key][attribute] = value.Text
			}
		}
	}
	return set
}

// imageSources returns what the cluster chooses from. Only bare metal falls back
// on the management cluster's images, since that cluster serves them.
func (c *Catalog) imageSources() osimage.Sources {
	sources := osimage.Sources{Own: imageSet(c.images)}
	if c.inheritsImages() {
		sources.Inherited = imageSet(c.in.Values.At(inheritedKey, "os_images"))
	}
	return sources
}

func (c *Catalog) inheritsImages() bool {
	return c.in.Workload && c.Value("cluster", "capi_providers", "infra_provider").AsText() == "capm3"
}

// imageServer is where the cluster's hosts download images, unless it says otherwise.
func (c *Catalog) imageServer() cluster.ImageServer {
	if c.in.Workload {
		server := c.in.Values.At(inheritedKey, "image_server")
		return cluster.ImageServer{Scheme: server.At("scheme").AsText(), Host: server.At("host").AsText()}
	}
	return cluster.ImageServer{Host: c.imageHost().AsText()}
}

// imageHost returns where a management cluster serves images, or nil. It
// leaves the usual ports of its address to an ingress controller that needs them.
func (c *Catalog) imageHost() *values.Node {
	if chosen := firstSet(c.Value("cluster", "capm3", "image_provisioning_host")); chosen != nil {
		return chosen
	}
	address := c.address()
	if address == nil || c.ingressOnAddress() == "" {
		return address
	}
	return values.From(net.JoinHostPort(address.Text, "8443"), address.Pos, address.Secret)
}

// ingressOnAddress names the ingress controller that answers at the cluster's own address, if one does.
func (c *Catalog) ingressOnAddress() string {
	for _, name := range []string{"ingress-nginx", "traefik"} {
		if c.isEnabled(name) && !c.isEnabled("metallb") {
			return name
		}
	}
	return ""
}

// address returns the value that holds the cluster's address from outside, or nil.
func (c *Catalog) address() *values.Node {
	if shown := c.Value("display_external_ip"); shown.AsText() != "" && !shown.Pos.BuiltIn() {
		return shown
	}
	return firstSet(c.Value("openstack", "floating_ip"), c.Value("cluster", "cluster_virtual_ip"))
}

func firstSet(nodes ...*values.Node) *values.Node {
	if i := slices.IndexFunc(nodes, func(n *values.Node) bool { return n.AsText() != "" }); i >= 0 {
		return nodes[i]
	}
	return nil
}

// Inheritance returns the layer of values that a management cluster gives to
// each workload cluster: its address, where it serves images, and its images.
// Nothing else of it can reach a workload cluster's machines.
func (c *Catalog) Inheritance() *values.Node {
	inherited := c.images.Pick().
		With(values.Path{"management_ip"}, c.address()).
		With(values.Path{"image_server", "host"}, c.imageHost()).
		With(values.Path{"image_server", "scheme"}, firstSet(c.Value("cluster", "capm3", "image_provisioning_scheme")))
	if c.isEnabled(imageServerUnit) {
		inherited = inherited.With(values.Path{"image_server", "runs"}, values.From(true, values.Position{}, false))
	}
	if c.lacksPXE() {
		inherited = inherited.With(values.Path{"lacks_pxe"}, values.From(true, values.Position{}, false))
	}
	if len(c.images.Fields) > 0 {
		inherited = inherited.With(values.Path{"os_images"}, c.images)
	}
	// Sylva's chart looks this up for its examples on emulated hosts, whose BMCs are on the bootstrap machine.
	emulator := values.Path{"_internal", "bootstrap_node_ip"}
	return c.images.Pick().With(values.Path{inheritedKey}, inherited).With(emulator, firstSet(c.Value(emulator...)))
}

// imagesInfo gives the objects of the unit os-images-info.
func (c *Catalog) imagesInfo(call *resolve.Call, _ []any) (string, error) {
	configMap := func(name string, labels, annotations map[string]string, images osimage.Set) map[string]any {
		metadata := map[string]any{"name": name, "namespace": c.in.Namespace, "labels": labels}
		if annotations != nil {
			metadata["annotations"] = annotations
		}
		return map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": map[string]string{osimage.InfoKey: images.Info()}}
	}
	sources := c.imageSources()
	objects := map[string]any{"own": configMap(osimage.InfoConfigMap, map[string]string{"sylva.os-images-info": ""}, c.serveAnnotation(), sources.Own)}
	c.needSecretSources(call.Scope)
	if c.inheritsImages() {
		objects["inherited"] = configMap(osimage.InheritedConfigMap, map[string]string{"coppice.dev/inherited": ""}, nil, sources.Inherited)
	}
	return call.Typed(objects), nil
}
