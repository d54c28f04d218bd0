package baseline

import (
	"context"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/plan"
)

// pinsCoppice matches a line that may choose a version of coppice, as the image of a pipeline does.
const pinsCoppice = `coppice([^.].*)?([0-9]\.[0-9]|sha256:|latest)`

// checkVersion says that one coppice renders both sides, so that what an upgrade of it replaces does not show.
func (s *Sides) checkVersion(ctx context.Context) {
	if s.New.Catalog != "" {
		return
	}
	var files []string
	if rev, ok := strings.CutPrefix(s.opts.From, "git:"); ok {
		read := realPaths(s.New.Trace.Read)
		for _, path := range s.checkout.EditsMatching(ctx, rev, pinsCoppice) {
			if !strings.HasSuffix(path, ".md") && !slices.Contains(read, path) {
				files = append(files, shown(path))
			}
		}
	}
	if len(files) > 0 {
		s.hide("coppice-changed", "these may choose another version of coppice, and only a live plan shows the machines that it replaces: %s", plan.Names(files))
	}
	s.limit(false, "old-side-assumed", "the old side is taken to be applied in full, by this version of coppice. Any edit may free a rollout that is stuck or held. A live plan shows that, and what an upgrade of coppice changes")
}
