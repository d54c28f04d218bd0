package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// pauseUnit pauses every cluster before a provider is upgraded. It runs until one upgrade has finished with it.
const pauseUnit = "cluster-pause"

func (c *comparison) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.notes, text) {
		c.notes = append(c.notes, text)
	}
}

// notePause says whether the cluster is paused on the way, and whether anything resumes it.
func (c *comparison) notePause() error {
	management := c.Site.Management().Release
	pause, err := management.Unit(pauseUnit)
	was, will := c.oldFeed, c.newFeed
	switch upgraded := was.Chart != will.Chart || codec.ToJSON(was.Values) != codec.ToJSON(will.Values); {
	case pause != nil && upgraded:
		c.note("the unit %s pauses it first, and the upgrade of its unit cluster resumes it", pauseUnit)
	case pause != nil:
		c.note("the unit %s pauses it, and it is left paused: only an upgrade of its unit cluster resumes it, and that has nothing to upgrade", pauseUnit)
	case len(c.providers.changed) > 0 && release.At(management.Values, "units", pauseUnit) != nil:
		known, factErr := management.HasStatusFact()
		if !known {
			c.limit("one-shot-units", "the unit %s is taken to be done. If nothing was applied since the installation, it may leave this cluster paused: give --facts or --kubeconfig to plan for that", pauseUnit)
		}
		return cmp.Or(err, factErr)
	}
	return err
}

// noteDroppedImages names a bare-metal workload cluster as a user of what the management cluster stops serving.
func (c *comparison) noteDroppedImages() error {
	if !c.new.IsWorkload() || release.Text(c.newFeed.Values, "capi_providers", "infra_provider") != "capm3" {
		return nil
	}
	management := c.Site.Management()
	before, err := c.forecast.old[management.Namespace].Images()
	if err != nil {
		return err
	}
	after, err := management.Release.Images()
	for _, used := range c.guess.Images() {
		if lists(before, used) && !lists(after, used) {
			c.losesImage = true
			c.note("it uses the OS image %s, which the management cluster drops. Sylva serves no other images than the management cluster's, "+
				"so no machine can be made from it afterwards: keep it there under another key until this cluster has moved",
				c.secrets().Hide(cmp.Or(osimage.Short(used[osimage.SHA256]), used[osimage.URI])))
		}
	}
	return err
}

// lists reports whether an image is among others: by checksum, or by URI where one is not locked.
func lists(images map[string]any, image osimage.Image) bool {
	return slices.ContainsFunc(codec.SortedKeys(images), func(key string) bool {
		if sum := release.Text(images, key, osimage.SHA256); sum != "" && image[osimage.SHA256] != "" {
			return sum == image[osimage.SHA256]
		}
		return release.Text(images, key, osimage.URI) == image[osimage.URI]
	})
}

// noteRemovals stands in for the inventories, which only a cluster has.
func (c *comparison) noteRemovals(before, after []plan.Content) {
	var pruned []string
	for _, u := range before {
		if plan.FindUnit(after, u.Name) == nil && plan.Prunes(u.Objects[0], nil) {
			pruned = append(pruned, u.Name)
		}
	}
	if len(pruned) > 0 {
		c.note("Flux will prune %s by the old settings, even if this change also sets prune: false. To keep the objects, go in two steps: "+
			"apply prune: false first, then remove the unit. --kubeconfig would list them", strings.Join(pruned, ", "))
	}
}
