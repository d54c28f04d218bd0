package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/settings"
)

// Holds names the place that has any release of a cluster, or returns "". It looks
// in the registry and in Git, since an earlier release may have gone to the other.
func (r *Registry) Holds(ctx context.Context, rel *release.Release) (place string, err error) {
	if r.settings.Push != "" {
		tag, err := r.tag(rel.Repository(), "check")
		if err != nil {
			return "", err
		}
		tags, err := remote.List(tag.Repository, r.options(ctx)...)
		refusal, refused := errors.AsType[*transport.Error](err)
		if unknown := refused && refusal.StatusCode == http.StatusNotFound; err != nil && !unknown {
			return "", fmt.Errorf("cannot list the tags of %s: %w", tag.Repository, r.hide(err))
		}
		if slices.ContainsFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, "release-") }) {
			return "the registry " + r.settings.Push, nil
		}
	}
	if git := r.settings.Git; git.URL != "" {
		branch := cmp.Or(git.Prefix, settings.DefaultGitPrefix) + "/" + rel.Repository()
		err = inGit(ctx, git, func(w *workspace) error {
			listed, err := w.remote(ctx, "ls-remote", "--", git.URL, "refs/heads/"+branch)
			if err == nil && listed != "" {
				place = "the branch " + branch + " of " + git.URL
			}
			return err
		})
	}
	return place, err
}
