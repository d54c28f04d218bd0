package fleet

import (
	"testing"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/plan"
)

func TestAPlanOfTheManagementClusterKeepsTheBlockersOfItsImageServer(t *testing.T) {
	for action, blockers := range map[plan.Action]int{plan.Delete: 1, plan.Update: 0} {
		management := plan.Cluster{Name: "management", Units: []plan.Unit{{Name: osimage.ServerUnit, Action: action}}}
		edge := plan.Cluster{Name: "edge", Blockers: []plan.Blocker{{Code: "image-unavailable"}, {Code: "locked"}}}
		got, err := assemble([]planned{{applied: management}, {applied: edge, untouched: plan.Cluster{Name: "edge"}}}, Options{Clusters: []string{"management"}})
		if err != nil || got.Summary.Blockers != blockers {
			t.Errorf("at %s, got %+v, %v", action, got, err)
		}
	}
}
