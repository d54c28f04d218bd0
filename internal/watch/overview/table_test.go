package overview

import (
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/watch/event"
)

func TestALargeFleetFitsOneScreen(t *testing.T) {
	var fleet Fleet
	for i := range 1000 {
		name := fmt.Sprint("edge-", i)
		fleet.Clusters = append(fleet.Clusters, Cluster{Name: name, Namespace: name, Ready: true, Versions: []string{"v1.34.3"}, Images: []string{strings.Repeat("ubuntu-", 20)}})
	}
	fleet.Clusters[900].Ready, fleet.Clusters[900].Blockers = false, []event.Blocker{{Phase: event.Paused, Text: "Cluster/edge-900/edge-900, which is paused"}}
	var screen, pipe strings.Builder
	fleet.Table(&screen, 80, 24)
	lines := strings.Split(screen.String(), "\n")
	if len(lines) > 24 || !strings.HasPrefix(lines[1], "edge-900  paused") || !strings.Contains(screen.String(), "999 of 1000 ready. 982 more do not fit") {
		t.Errorf("got:\n%s", &screen)
	}
	for _, line := range lines {
		if len([]rune(line)) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
	if fleet.Table(&pipe, 0, 0); strings.Count(pipe.String(), strings.Repeat("ubuntu-", 20)) != 1000 {
		t.Error("a pipe did not get everything")
	}
}
