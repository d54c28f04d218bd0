package plan

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

func TestARolloutDateThatIsStillToComeIsAnnounced(t *testing.T) {
	side := func(date string) []Content {
		deployment := &unstructured.Unstructured{Object: map[string]any{
			"kind": "MachineDeployment", "spec": map[string]any{"replicas": int64(2), "rollout": map[string]any{"after": date}},
		}}
		deployment.SetName("md0")
		return []Content{{Name: release.ClusterUnit, Objects: []*unstructured.Unstructured{deployment}}}
	}
	const future = "2031-01-01T00:00:00Z"
	for _, tc := range []struct {
		from, to string
		want     Action
		notes    int
	}{{"", future, Unknown, 0}, {future, future, None, 1}, {future, "", Update, 0}, {"", "", None, 0}} {
		old := side(tc.from)
		pair := Pair{Before: &Before{Live: true, Units: old, Objects: old[0].Objects}, After: &After{Units: side(tc.to)}}
		pair.Before.Machines = rollout.Pools(old[0].Objects)[0].Assumed()
		got := NewFleet(pair, Options{Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}).Cluster(pair)
		if got.Pools[0].Action != tc.want || len(got.Notes) != tc.notes {
			t.Errorf("from %q to %q: got %+v, with the notes %q", tc.from, tc.to, got.Pools[0], got.Notes)
		}
	}
}
