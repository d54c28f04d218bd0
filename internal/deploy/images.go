package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/status"
	"coppice.dev/coppice/internal/osimage/usage"
	"coppice.dev/coppice/internal/release"
)

// imageNotes passes on what the image server says of a release's images, once
// each. Flux can only tell that the unit which waits for them is not ready.
func (d *delivery) imageNotes(units []release.Unit) func(context.Context) {
	if !slices.ContainsFunc(units, func(u release.Unit) bool { return u.Name == osimage.ServedUnit }) {
		return func(context.Context) {}
	}
	images, said := usage.Of(d.release).Images, map[string]bool{}
	return func(ctx context.Context) {
		// The wait itself reports a cluster that cannot be read.
		published, _ := status.Read(ctx, d.api)
		if published == nil {
			return
		}
		for _, sha256 := range slices.Sorted(maps.Keys(images)) {
			image := published.Images[sha256]
			// Each attempt's error may differ by a port, so the state decides what is news.
			if key := fmt.Sprint(sha256, image.State); images[sha256].Wanted && image.Message != "" && !said[key] {
				said[key] = true
				d.progress.Note("image %s (%s) %s: %s", image.Filename, osimage.Short(sha256), image.State, image.Message)
			}
		}
	}
}
