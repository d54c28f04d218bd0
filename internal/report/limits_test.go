package report

import (
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/plan"
)

func TestALimitThatMayHideAChangeIsNoAllClear(t *testing.T) {
	for _, hides := range []bool{true, false} {
		limit := plan.Limit{Code: "unseen", Message: "a file was not read", MayHideChange: hides}
		whole := plan.Of([]plan.Cluster{{Name: "edge"}})
		whole.AddLimits(limit)
		for _, p := range []*plan.Plan{whole, plan.Of([]plan.Cluster{{Name: "edge", Limits: []plan.Limit{limit}}})} {
			if p.Summary.Incomplete != hides {
				t.Errorf("the summary is %+v", p.Summary)
			}
			for _, got := range []string{Text(p), Markdown(p)} {
				if !strings.Contains(got, "a file was not read (unseen)") || strings.Contains(got, "No changes.") == hides || strings.Contains(got, "No machine will") {
					t.Errorf("with mayHideChange %t:\n%s", hides, got)
				}
			}
		}
	}
}

func TestLimitsAreNeverCutFromMarkdown(t *testing.T) {
	p := fleetOf(1, "new")
	p.Clusters[0].Units[0].Objects = []plan.Object{{Action: plan.Update, Diff: strings.Repeat("+line\n", 20_000)}}
	for i := range 30 {
		p.AddLimits(plan.Limit{Code: "unseen", Message: fmt.Sprint("file ", i)})
	}
	if got := Markdown(p); len(got) > 65_536 || strings.Count(got, "(unseen)") != 30 || !strings.Contains(got, "too long") {
		t.Errorf("got %d bytes, with %d limits", len(got), strings.Count(got, "(unseen)"))
	}
}
