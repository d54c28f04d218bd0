package glance

import (
	"context"
	"errors"
	"fmt"

	"coppice.dev/coppice/internal/osimage"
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
	done := map[string]bool{}
	for _, r := range releases {
		needs, err := needsOf(r)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", r.Cluster, err))
		}
		for _, n := range needs {
			name := osimage.GlanceName(n.image[osimage.SHA256])
			key := release.Hash([]any{n.cloud, name})
			if done[key] || ctx.Err() != nil {
				continue
			}
			done[key] = true
			report.Step("Syncing %s for %s", osimage.Short(n.image[osimage.SHA256]), r.Cluster)
			result := Result{Cluster: r.Cluster, Name: name}
			s, err := connect(ctx, n.cloud)
			if err == nil {
				result.ID, result.Action, err = s.sync(ctx, n.image, open)
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %s: %w", r.Cluster, name, err))
			} else {
				results = append(results, result)
			}
		}
	}
	return results, errors.Join(append(errs, ctx.Err())...)
}
