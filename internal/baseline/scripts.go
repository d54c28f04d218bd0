package baseline

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/revision"
)

// These match the lines of sylva.env that choose what Sylva's scripts deploy. A file that it reads may name a commit too.
var (
	setsCommit = regexp.MustCompile(`(?m)^([^#\n]*(\b(SYLVA_CORE_COMMIT|source|eval)\b|[;&|]\s*\.\s)|\s*\.\s)`)
	setsSource = regexp.MustCompile(`(?m)^[^#\n]*\b(SYLVA_CORE_REPO|SYLVA_BASE_OCI_REGISTRY):?=`)
)

// checkScripts finds what Sylva's scripts read otherwise than coppice does.
func (s *Sides) checkScripts(ctx context.Context) {
	const code = "scripts-differ"
	if s.New.Catalog == "" {
		return
	}
	if os.Getenv("SYLVA_CORE_COMMIT") != "" {
		s.hide(code, "SYLVA_CORE_COMMIT is set, so Sylva's scripts deploy that commit, and not the checkout that this plan reads")
	}
	now := topOf(s.New.Catalog)
	s.checkSettings(ctx, now, topOf(s.Old.Catalog))
	// The scripts read the file beside themselves, and may be links.
	if top := revision.WorkTree(s.New.Dir); top != "" && !same(top, now) {
		s.checkSettings(ctx, top, s.then(top))
	}
	changed := slices.DeleteFunc([]string{"apply.sh", "apply-workload-cluster.sh", "tools/shell-lib"}, func(name string) bool {
		return sameOrAbsent(filepath.Join(s.Old.Catalog, name), filepath.Join(s.New.Catalog, name))
	})
	if len(changed) > 0 {
		s.hide("scripts-changed", "Sylva's scripts change, and this plan does not run them: %s", plan.Names(changed))
	}
	for _, dir := range slices.Concat(s.New.Workloads, s.Old.Workloads) {
		if name, target := filepath.Base(absolute(dir)), filepath.Base(revision.Real(dir)); name != target {
			s.hide(code, "the workload cluster %s is a link, so Sylva's scripts install it in the namespace %s. Give both the same name", name, target)
		}
	}
	if names := sorted(s.Old.Trace.SecretPlaceholders, s.New.Trace.SecretPlaceholders); len(names) > 0 && s.isEdited() {
		s.hide(code, "Sylva's scripts fill in no placeholder in a Secret, and this plan does. Write the value in its place: %s", plan.Names(names))
	}
}

// checkSettings judges the file sylva.env of a directory on both sides, and the pipelines and scripts there that name a commit.
func (s *Sides) checkSettings(ctx context.Context, dir, oldDir string) {
	if files := revision.Grep(ctx, dir, `^[^#]*SYLVA_CORE_COMMIT`, "tools/shell-lib", "sylva.env", "*.md"); len(files) > 0 {
		s.hide("scripts-differ", "these set SYLVA_CORE_COMMIT, so Sylva's scripts may deploy another commit than the checkout that this plan reads: %s", plan.Names(files))
	}
	now, then := filepath.Join(dir, "sylva.env"), filepath.Join(oldDir, "sylva.env")
	will, _ := os.ReadFile(now) // most checkouts have none
	was, _ := os.ReadFile(then)
	both := slices.Concat(was, []byte("\n"), will)
	if setsCommit.Match(both) || setsSource.Match(both) && !slices.Equal(was, will) {
		s.hide("scripts-differ", "%s may make Sylva's scripts deploy another commit or source than the checkout that this plan reads", shown(now))
	} else if setsSource.Match(will) && same(now, then) && !s.oneSite() && revision.Ignored(ctx, revision.Real(now))[revision.Real(now)] {
		s.hide("ignored-file", "git ignores %s, which chooses Sylva's source. Both sides have it as it is now, and only a live plan sees an edit of it", shown(now))
	}
}
