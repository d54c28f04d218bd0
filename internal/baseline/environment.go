package baseline

import (
	"maps"
	"slices"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/revision"
)

// checkBuilt names the edits of Sylva's environments that are not of plain values. Those pass through kustomize,
// sed, kubectl and Flux, and coppice stands in for each only as far as it is known to differ.
func (s *Sides) checkBuilt() {
	if s.New.Catalog == "" || s.oneSite() {
		return
	}
	// What kustomize has fetched is gone again.
	present := func(paths []string) []string {
		return slices.DeleteFunc(sorted(paths), func(path string) bool { return !exists(path) })
	}
	gone := map[string]bool{}
	for _, path := range present(s.Old.Trace.Built) {
		gone[revision.Real(path)] = true
	}
	known := maps.Clone(gone)
	var names []string
	for _, path := range present(s.New.Trace.Built) {
		old := revision.Real(s.then(path))
		if !known[old] || !sameTree(old, path) {
			names = append(names, shown(path))
		}
		delete(gone, old)
	}
	for path := range gone {
		if s.checkout != nil {
			path = s.checkout.Now(path)
		}
		names = append(names, shown(path))
	}
	// The scripts decrypt nothing, and a pipeline that does may not know of one more file, or one less.
	wasEncrypted, isEncrypted := s.nowPaths(s.Old.Trace.Encrypted), realPaths(s.New.Trace.Encrypted)
	for _, path := range sorted(wasEncrypted, isEncrypted) {
		if slices.Contains(wasEncrypted, path) != slices.Contains(isEncrypted, path) {
			names = append(names, shown(path))
		}
	}
	if len(names) > 0 {
		s.hide("environment-changed", "these come, go or change, and are no plain files of values. Sylva's scripts and Flux may make more of that than this plan does: %s", plan.Names(sorted(names)))
	}
}
