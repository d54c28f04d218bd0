package fleet

import (
	"context"
	"os"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/plan"
)

func TestGate(t *testing.T) {
	dir := files{"values.yaml": dockerValues}.write(t)
	planOf := func(sets string) *Result { return offline(t, load(t, dir, ""), load(t, dir, sets), "") }
	harmless, small, large, blocked := planOf("cluster.nodeDeletionTimeout=1m"), planOf("_internal.level=3"), planOf("cluster_domain=other"), planOf("cluster.name=other")
	pruning := offline(t, load(t, dir, "units.cabpr.enabled=true"), load(t, dir, ""), "")
	answer := func(yes bool) func(context.Context, string) (bool, error) {
		return func(context.Context, string) (bool, error) { return yes, nil }
	}
	for _, tc := range []struct {
		name         string
		gate         Gate
		first, later *Result
		refusal      string
	}{
		{"a harmless plan needs no consent", Gate{Ask: answer(false)}, harmless, nil, ""},
		{"nobody to ask", Gate{}, small, nil, "refused"},
		{"a namespace goes", Gate{}, pruning, nil, "namespaces"},
		{"a no", Gate{Ask: answer(false)}, small, nil, "not yes"},
		{"a yes", Gate{Ask: answer(true)}, small, small, ""},
		{"a yes to less than would now go", Gate{Ask: answer(true)}, small, large, "did not announce"},
		{"a yes, and then a blocker", Gate{Ask: answer(true)}, large, blocked, "now blocked"},
		{"the flag", Gate{Allow: true}, large, nil, ""},
		{"the flag does not lift a blocker", Gate{Allow: true}, blocked, nil, "blocked"},
		{"its own saved plan", Gate{Saved: &small.Saved}, small, nil, ""},
		{"another saved plan, even with the flag", Gate{Saved: &large.Saved, Allow: true}, small, nil, "stale"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			shown := false
			tc.gate.Show = func(*Result) error { shown = true; return nil }
			_, err := tc.gate.pass(t.Context(), tc.first, func() (*Result, error) { return tc.later, nil })
			if !shown || (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
				t.Errorf("shown: %t, and got %v, want %q", shown, err, tc.refusal)
			}
		})
	}
}

func TestAPlanSavedInFormat1Opens(t *testing.T) {
	content, err := os.ReadFile("testdata/format-1.plan")
	if err != nil {
		t.Fatal(err)
	}
	saved, err := plan.ParseSaved(content)
	if err != nil {
		t.Fatal(err)
	}
	if got := brief(saved.Clusters[0]); got != "md1 replace 4/0/0 _internal.level" || saved.Basis.Site == "" {
		t.Errorf("got %s, %+v", got, saved.Basis)
	}
	for text, want := range map[string]string{"": "no saved plan", `{"format": 2}`: "format 2", `{"format": 1}`: "printed, not saved"} {
		if _, err := plan.ParseSaved([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
