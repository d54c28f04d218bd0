package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/plan"
)

func TestAPlanSavedOfflineIsConsentOnlyToWhatItShowed(t *testing.T) {
	dir := files{"values.yaml": dockerValues}.write(t)
	const mine = "_internal.level=3 units.calico.labels.team=mine"
	content, err := json.Marshal(offline(t, load(t, dir, "units.calico.labels.old=a"), load(t, dir, mine), "").Saved)
	if err != nil {
		t.Fatal(err)
	}
	saved, err := plan.ParseSaved(content)
	if err != nil {
		t.Fatal(err)
	}
	// Each key is what has been applied by the time the plan is used.
	for applied, want := range map[string]string{
		"units.calico.labels.old=a": "<nil>",
		"":                          "<nil>",
		mine:                        "<nil>",
		"cluster.machine_deployments.md1.kubelet_extra_args.event-qps=1": "a cause that it did not show (a change of cluster.machine_deployments.md1.kubelet_extra_args.event-qps)",
		"_internal.level=4":                          "a cause that it did not show (a change of _internal.level)",
		"units.calico.labels.theirs=a":               "units.calico.labels.theirs of management-cluster was last applied with another value",
		"units.calico.labels.team=theirs":            "would undo a change",
		"cluster.machine_deployments.md0.replicas=1": "would undo a change",
	} {
		now := offline(t, load(t, dir, applied), load(t, dir, mine), "")
		if err := saved.Check(&now.Saved); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("after %q: got %v, want %s", applied, err, want)
		}
	}
}

func TestAYesIsConsentOnlyToTheCausesThatWereShown(t *testing.T) {
	dir := files{"values.yaml": dockerValues}.write(t)
	planOf := func(applied string) *Result {
		return offline(t, load(t, dir, applied), load(t, dir, "_internal.level=3"), "")
	}
	byHand := planOf("")
	byHand.Clusters[0].Pools[2].Reasons = []string{"the live objects were edited by hand"}
	gate := Gate{Show: func(*Result) error { return nil }, Ask: func(context.Context, string) (bool, error) { return true, nil }}
	for _, later := range []*Result{planOf("cluster.machine_deployments.md1.kubelet_extra_args.event-qps=1"), byHand} {
		if _, err := gate.pass(t.Context(), planOf(""), func() (*Result, error) { return later, nil }); !strings.Contains(fmt.Sprint(err), "did not show") {
			t.Errorf("got %v", err)
		}
	}
}
