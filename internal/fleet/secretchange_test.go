package fleet

import (
	"strings"
	"testing"

	"coppice.dev/coppice/internal/report"
)

func TestASecretThatChangesIsListedWhateverItReaches(t *testing.T) {
	const own = "workload-clusters/a/secrets.yaml"
	before := files{"values.yaml": dockerValues, edgeA: dockerValues, own: "_internal: {db: made-up-old}"}
	r := offline(t, before.site(t), before.with(files{own: "_internal: {db: made-up-new}"}).site(t), "")
	if text := report.Text(&r.Plan); !r.Changes() || !strings.Contains(text, "a: _internal.db changes ("+own+":1)") || strings.Contains(text, "made-up") {
		t.Errorf("got:\n%s", text)
	}
	moved := before.with(files{own: "", "workload-clusters/secrets.yaml": before[own]})
	if r := offline(t, before.site(t), moved.site(t), ""); r.Changes() {
		t.Errorf("a secret that only moves gives:\n%s", report.Text(&r.Plan))
	}
}
