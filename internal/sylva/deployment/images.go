package deployment

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// madeByJob returns the values in a ConfigMap that follows from the OS images.
func (r *Release) madeByJob(configMap string) (values map[string]any, known bool, err error) {
	from := r
	if strings.HasPrefix(configMap, "kyverno-cloned-") && r.IsWorkload() {
		from = r.management
	}
	var describe func(key string, image map[string]any) (name string, entry any)
	section := "os_images"
	switch configMap {
	case osimage.InfoConfigMap, osimage.InheritedConfigMap:
		describe = func(key string, image map[string]any) (string, any) { return key, image }
	case "capm3-os-image-server-os-images", "kyverno-cloned-os-image-server-images":
		section = "capm3_os_image_server_images"
		describe = func(key string, image map[string]any) (string, any) {
			return release.Text(image, osimage.SHA256), map[string]any{"available": true, "image_key": key}
		}
	case "openstack-images-uuids":
		// Glance chooses the real one. This one changes when that does: with the image's content, or with its name, which is its key and its builder's tag.
		describe = func(key string, image map[string]any) (string, any) {
			id := release.Hash([]string{key, release.Text(image, "commit-tag"), cmp.Or(release.Text(image, osimage.SHA256), release.Text(image, "md5"), release.Text(image, osimage.URI))})
			return key, map[string]any{osimage.GlanceID: cmp.Or(release.Text(image, osimage.GlanceID), fmt.Sprintf("00000000-0000-4000-8000-%012.12s", id))}
		}
		if release.Text(r.Values, "cluster", "capi_providers", "infra_provider") != "capo" {
			return nil, true, nil
		}
	default:
		return nil, false, nil
	}
	images, err := from.Images()
	described := map[string]any{}
	for key := range images {
		if name, entry := describe(key, release.Map(images, key)); name != "" {
			described[name] = entry
		}
	}
	if len(described) == 0 {
		return nil, true, err
	}
	return map[string]any{section: described}, true, err
}

// Images returns what the job os-images-info finds, by key. A registry's part
// comes from the lock, or from what the job found for the same URI in the
// cluster. An image that neither knows has no checksum.
func (r *Release) Images() (map[string]any, error) {
	o, err := r.find("v1", "ConfigMap", osimage.InfoConfigMap)
	if err != nil {
		return nil, err
	}
	found := release.Map(codec.FromYAML(Data(o)[osimage.InfoKey]), "os_images")
	if r.Installed && o != nil {
		return found, nil
	}
	images, err := r.imageRequests()
	for key := range images {
		image := release.Map(images, key)
		uri := release.Text(image, osimage.URI)
		if image[fromRegistry] != true {
			continue
		}
		known := map[string]any{}
		if locked := r.Given.At(osimage.LockKey, uri, "attributes"); locked != nil {
			for _, name := range locked.Keys() {
				known[name] = locked.At(name).Text
			}
		} else if release.Text(found, key, osimage.URI) == uri {
			maps.Copy(known, release.Map(found, key))
		}
		delete(image, fromRegistry)
		images[key] = helm.Merge(known, image)
	}
	return images, err
}

// fromRegistry marks the images whose attributes the job asks a registry for.
const fromRegistry = "sylva_dib_image"

// imageRequests returns the images that the job os-images-info is given, by key.
func (r *Release) imageRequests() (map[string]any, error) {
	u, err := r.Unit(osimage.InfoConfigMap)
	if u == nil {
		return nil, err
	}
	for _, patch := range release.Maps(u.Kustomization.Object, "spec", "patches") {
		for _, op := range operations(patch) {
			if op["path"] == "/data/images.yaml" {
				return release.Map(codec.FromYAML(release.Text(op, "value")), "os_images"), nil
			}
		}
	}
	return nil, fmt.Errorf("coppice cannot find the list of images in the unit %s of this version of Sylva", u.Name)
}

// RegistryImages returns the images that the site's jobs would ask a registry about.
func (s *Site) RegistryImages() (named []osimage.Image, err error) {
	for _, c := range s.Clusters {
		images, err := c.Release.imageRequests()
		if err != nil {
			return nil, err
		}
		for _, key := range codec.SortedKeys(images) {
			image := osimage.Image{osimage.URI: release.Text(images, key, osimage.URI)}
			if release.At(images, key, fromRegistry) != true {
				continue
			}
			// The job gets the switch as text. A version of Sylva that lacks it verifies nothing.
			skip := fmt.Sprint(release.At(c.Release.Values, "security", "os_images", "skip_signing_check"))
			if skip != "true" {
				image[osimage.PublicKey] = release.Text(images, key, osimage.PublicKey)
			}
			if skip == "false" && image[osimage.PublicKey] == "" {
				return nil, fmt.Errorf("the registry of the image %s has no cosign_publickey in os_images_oci_registries, so Sylva's job would fail. %s", key, osimage.KeyHint)
			}
			named = append(named, image)
		}
	}
	return named, nil
}

// Lock returns the site's image lock.
func (s *Site) Lock() osimage.Lock {
	lock := osimage.Lock{}
	// Load has judged it.
	values.Decoder{Problems: &values.Problems{}}.Decode(nil, s.Management().Values.At(osimage.LockKey), &lock)
	return lock
}

// ImageAccess says how the site reaches its registries.
func (s *Site) ImageAccess() osimage.Access {
	v := s.Management().Release.Values
	return osimage.Access{CA: release.Text(v, "oci_registry_extra_ca_certs"), Insecure: v["oci_registry_insecure"] == true}
}
