package machines

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/values"
)

var flavors = map[string]string{"cabpk": "kubeadm", "cabpr": "rke2", "cabpck": "ck8s"}

// choice is how a pool chooses its image, and what it gets.
type choice struct {
	query osimage.Query
	// candidates are the images that it could get.
	candidates osimage.Set
	// image is nil if it cannot be told.
	image osimage.Image
	// mismatch says why none fits, if all that could are locked.
	mismatch string
}

func (c choice) asked() bool { return c.query.Key != "" || len(c.query.Selector) > 0 }

// directKeys name an image that is not in os_images.
var directKeys = []string{"image_name", "machine_image_url"}

// chooseImage merges a pool's settings over the cluster's as Sylva does: key by key, inside a selector too.
// Of the ways to name an image, the one nearest to the pool counts.
func chooseImage(tree *values.Node, pool string) choice {
	infra := provider(tree, "infra_provider")
	if infra != "capm3" && infra != "capo" {
		return choice{}
	}
	levels := []*values.Node{tree.At(infra), tree.At("machine_deployment_default", infra), tree.At(poolPath(pool).Child(infra)...)}
	if pool == rollout.ControlPlane {
		levels[1] = nil
	}
	settings := values.Merge(levels...)
	c := choice{candidates: osimage.Set{}, query: osimage.Query{Flavor: flavors[provider(tree, "bootstrap_provider")], Version: tree.At("k8s_version").AsText()}}
	for _, level := range levels {
		switch key := level.At("image_key").AsText(); {
		case len(level.At("os_image_selector").Keys()) > 0:
			c.query.Key, c.query.Selector = key, texts(settings.At("os_image_selector"))
		case key != "":
			c.query.Key, c.query.Selector = key, nil
		case slices.ContainsFunc(directKeys, func(key string) bool { return level.At(key).AsText() != "" }):
			c.query.Key, c.query.Selector = "", nil
		}
	}
	for _, key := range tree.At("os_images").Keys() {
		if len(c.query.Selector) > 0 || key == c.query.Key {
			c.candidates[key] = texts(tree.At("os_images", key))
		}
	}
	if chosen, err := (osimage.Sources{Own: c.candidates}).Select(c.query); err == nil {
		c.image = chosen.Image
	} else if len(c.candidates) > 0 && !slices.ContainsFunc(slices.Collect(maps.Values(c.candidates)), osimage.Image.Unlocked) {
		c.mismatch = err.Error()
	}
	return c
}

// Images returns the images that the pools use on either side. For a key that is not locked, that is only its URI.
func (e *Estimate) Images() (used []osimage.Image) {
	for _, tree := range []*values.Node{e.old, e.new} {
		for _, pool := range poolNames(tree) {
			if c := chooseImage(tree, pool); c.image != nil {
				used = append(used, c.image)
			} else if named := c.candidates[c.query.Key]; named != nil {
				used = append(used, named)
			}
		}
	}
	return used
}

// Mismatches says, for each pool whose new selector picks no one image, which are the nearest.
func (e *Estimate) Mismatches() (all []string) {
	for _, pool := range poolNames(e.new) {
		if c := chooseImage(e.new, pool); c.mismatch != "" {
			all = append(all, c.mismatch)
		}
	}
	return all
}

func texts(n *values.Node) map[string]string {
	all := map[string]string{}
	for _, key := range n.Keys() {
		all[key] = n.At(key).Text
	}
	return all
}

// withImages has each pool name an image of its own: the one that Sylva would choose, or a stand-in that never changes.
func (e *Estimate) withImages(tree *values.Node) (*values.Node, osimage.Set) {
	images, infra, result := osimage.Set{}, provider(tree, "infra_provider"), tree.With(values.Path{"os_images"}, nil)
	for _, pool := range poolNames(tree) {
		c, image := chooseImage(tree, pool), osimage.Image{}
		if !c.asked() {
			continue
		} else if !e.blind[pool] {
			maps.Copy(image, c.image)
		}
		if !image.HasChecksum() {
			image[osimage.SHA256] = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, image)))
		}
		// Sylva serves an image under a name that holds its builder's tag.
		name := cmp.Or(image[osimage.Filename], "image")
		image[osimage.Filename] = strings.TrimSuffix(name, path.Ext(name)) + "-" + image["commit-tag"] + path.Ext(name)
		image[osimage.Format] = cmp.Or(image[osimage.Format], "raw")
		images[pool] = image
		at := poolPath(pool).Child(infra)
		result = result.With(at.Child("image_key"), values.From(pool, values.Position{}, false))
		for _, key := range append([]string{"os_image_selector"}, directKeys...) {
			result = result.With(at.Child(key), nil)
		}
	}
	return result, images
}
