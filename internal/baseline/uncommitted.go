package baseline

import (
	"context"
	"path/filepath"
	"slices"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/revision"
)

// deployed returns the folders of a checkout of Sylva that Flux reads. The catalog may also be the chart itself.
func deployed(catalog string) []string {
	if chartOf(catalog) == catalog {
		return []string{catalog}
	}
	return []string{filepath.Join(catalog, "charts"), filepath.Join(catalog, "kustomize-units")}
}

// Uncommitted returns the limit of a plan whose checkout of Sylva is not its last commit, which is what Sylva's scripts deploy.
// That hides nothing if the commit has the chart and the units of the old side's checkout, which may be "".
func Uncommitted(ctx context.Context, catalog, old string) []plan.Limit {
	if catalog == "" || !revision.Edited(ctx, deployed(catalog)...) {
		return nil
	}
	return []plan.Limit{{
		Code: "chart-uncommitted", MayHideChange: old == "" || !committedAs(ctx, catalog, old),
		Message: "this plan has the uncommitted edits of Sylva's chart and units, and Sylva's scripts deploy the last commit. Commit or undo them, and plan again before you apply",
	}}
}

func committedAs(ctx context.Context, catalog, other string) bool {
	last, err := revision.OpenOwn(ctx, "HEAD", catalog)
	if err != nil {
		return false
	}
	defer last.Close()
	return slices.EqualFunc(deployed(last.Path(catalog)), deployed(other), func(a, b string) bool { return !exists(a) && !exists(b) || sameTree(a, b) })
}
