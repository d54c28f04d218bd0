package cluster

import (
	"errors"
	"net"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/osimage"
)

// ImageServer is where bare-metal hosts download images.
type ImageServer struct {
	// Host may have a port.
	Scheme, Host string
}

// URL returns the address of a path on the server.
func (s ImageServer) URL(path string) string {
	if IsAddress(s.Host) && strings.Contains(s.Host, ":") {
		return s.Scheme + "://[" + s.Host + "]" + path
	}
	return s.Scheme + "://" + s.Host + path
}

// at returns the server on another host, with the same scheme and port.
func (s ImageServer) at(host string) ImageServer {
	if _, port, err := net.SplitHostPort(s.Host); err == nil {
		host = net.JoinHostPort(host, port)
	}
	return ImageServer{Scheme: s.Scheme, Host: host}
}

// servedImage is a field of a template that holds a URL of the image server.
type servedImage struct {
	server ImageServer
	path   string
	field  []string
}

// Serve sets a field of a template, once that is named, to a path on the image
// server. The server moves at the pivot, and that must replace no machine.
func (b *Build) Serve(template *unstructured.Unstructured, server ImageServer, path string, field ...string) {
	_ = unstructured.SetNestedField(template.Object, server.URL(path), field...) // the provider has just made the maps above it
	b.served[template] = servedImage{server, path, field}
}

// ServedFrom returns Objects as they are while another host serves the images.
func (c *Compiled) ServedFrom(host string) []*unstructured.Unstructured {
	objects := slices.Clone(c.Objects)
	for i, o := range objects {
		if image, ok := c.served[o]; ok {
			objects[i] = o.DeepCopy()
			_ = unstructured.SetNestedField(objects[i].Object, image.server.at(host).URL(image.path), image.field...) // Serve has set it before
		}
	}
	return objects
}

// Image chooses a pool's OS image from the values under a provider's key. direct
// is that provider's key for an image outside os_images: if that is what counts,
// isDirect is set. The image is nil if it is, or if there is a mistake.
func (b *Build) Image(p *Pool, provider, direct string, choice ImageChoice) (image osimage.Image, isDirect bool) {
	// What a pool says itself wins over what it inherits, whichever key that is.
	directLevel, keyLevel, selectorLevel := p.level(provider, direct), p.level(provider, "image_key"), p.level(provider, "os_image_selector")
	at := p.Origin(provider, "os_image_selector")
	query := osimage.Query{Flavor: b.flavor, Version: b.Spec.KubernetesVersion, Key: choice.ImageKey, Selector: choice.ImageSelector}
	switch top := max(keyLevel, selectorLevel); {
	case directLevel > top:
		return nil, true
	case top < 0:
		b.Root().At(provider, "os_image_selector").Rejectf("Set it, or image_key, or "+direct+".", "is missing")
		return nil, false
	case directLevel == top:
		p.Origin(provider, direct).Rejectf("Keep one way to choose the image.", "is set beside image_key or os_image_selector")
		return nil, false
	case keyLevel > selectorLevel:
		at, query.Selector = p.Origin(provider, "image_key"), nil
	case keyLevel < selectorLevel:
		query.Key = ""
	}

	chosen, err := b.Images.Select(query)
	if wrong, ok := errors.AsType[*osimage.Error](err); ok {
		if wrong.Attribute != "" {
			at.At(wrong.Attribute).Rejectf(wrong.Hint, "%s", wrong.Message)
		} else if versionPattern.MatchString(query.Version) && query.Flavor != "" {
			at.Rejectf(wrong.Hint, "%s", wrong.Message)
		}
		return nil, false
	}
	if chosen.Inherited {
		at.Warnf("Add the image to this cluster's own os_images.",
			"takes the image %s from the management cluster, so a new build there replaces the machines of %s", chosen.Key, b.Spec.Name)
	}
	if query.Key != "" && chosen.Key != query.Key {
		p.Origin(provider, "image_key").Warnf("Remove one of them.", "is ignored while os_image_selector matches an image")
	}
	flavor, version := chosen.Image[osimage.Flavor], chosen.Image[osimage.KubernetesVersion]
	if chosen.Key == query.Key && (flavor != "" && flavor != query.Flavor || version != "" && !osimage.SameVersion(version, query.Version)) {
		at.Warnf("Choose an image for this cluster's Kubernetes.", "gives an image made for %s %s, and the cluster has %s %s", flavor, version, query.Flavor, query.Version)
	}
	if !chosen.Image.HasChecksum() && (provider != "capo" || chosen.Image[osimage.GlanceID] == "") {
		at.Rejectf("Give the image its sha256: 64 hexadecimal digits, in lower case.", "gives the image %s, which has no checksum", chosen.Key)
	}
	return chosen.Image, false
}
