package glance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/usage"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/release"
)

// Action is what was done about an image.
type Action string

// The actions.
const (
	Uploaded Action = "uploaded"
	Present  Action = "present"
)

// Result is one image in one project. Cluster is the first that needs it there.
type Result struct {
	Cluster, Name, ID string
	Action            Action
}

// SyncAll gives each release's cloud the images that it needs. A failure does not stop the others.
func SyncAll(ctx context.Context, releases []*release.Release, open Opener, report *progress.Reporter) ([]Result, error) {
	var results []Result
	var errs []error
	type upload struct {
		cloud account
		name  string
	}
	done := map[upload]bool{}
	for _, r := range releases {
		described := usage.Of(r).Images
		for _, n := range needsOf(r) {
			sha256, ours := strings.CutPrefix(n.name, osimage.GlanceName(""))
			if !ours || described[sha256] == nil || ctx.Err() != nil {
				continue
			}
			cloud, err := accountOf(r, n)
			if done[upload{cloud, n.name}] {
				continue
			}
			done[upload{cloud, n.name}] = true
			result := Result{Cluster: r.Cluster, Name: n.name}
			if err == nil {
				report.Step("Syncing %s for %s", osimage.Short(sha256), r.Cluster)
				result.ID, result.Action, err = syncTo(ctx, cloud, described[sha256], open)
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %s: %w", r.Cluster, n.name, err))
			} else {
				results = append(results, result)
			}
		}
	}
	return results, errors.Join(append(errs, ctx.Err())...)
}

func syncTo(ctx context.Context, cloud account, image *usage.Image, open Opener) (id string, action Action, err error) {
	sources := slices.Concat(image.Sources, image.SecretSources)
	if len(sources) == 0 || sources[0][osimage.Format] == "" {
		return "", "", errors.New("the image needs a uri and an image-format in os_images")
	}
	s, err := connect(ctx, cloud)
	if err != nil {
		return "", "", err
	}
	return s.sync(ctx, sources[0], open)
}
