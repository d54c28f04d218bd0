package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/rollout"
)

func TestEveryVolumeThatGoesIsShown(t *testing.T) {
	c := plan.Cluster{Name: "edge", Pools: []plan.Pool{{Name: "md0", Action: plan.Replace, Size: 1, Replace: 1}}}
	c.Volumes = []plan.Volume{{Name: "spare", Machines: []string{"a", "b"}, Reason: "it depends"}}
	for i := range 2 * maxRows {
		c.Volumes = append(c.Volumes, plan.Volume{Name: fmt.Sprint("pv-", i), Claim: "db/data", Size: "1Gi", Machines: []string{"a"}, Certain: true})
	}
	p := plan.Of([]plan.Cluster{c})
	for _, got := range []string{Text(p), Markdown(p)} {
		for part, want := range map[string]int{"24 volumes will be lost.": 1, "1 volume may be lost.": 1, "db/data": 24, "(1Gi): lost with a": 24, "spare: may be lost with a, b: it depends": 1} {
			if strings.Count(got, part) != want {
				t.Errorf("want %q %d times in:\n%s", part, want, got)
			}
		}
	}
}

func TestTheCertificatesThatEndFirstComeFirst(t *testing.T) {
	first := time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC)
	var clusters []plan.Cluster
	for i := 2 * maxRows; i >= 0; i-- {
		clusters = append(clusters, plan.Cluster{Name: fmt.Sprint("edge-", i), Certificates: &rollout.Expiry{Time: first.AddDate(0, 0, i)}})
	}
	p := plan.Of(clusters)
	p.KubeconfigExpires = first.AddDate(1, 0, 0)
	got := Text(p)
	if !strings.Contains(got, "Certificates:\n  edge-0: the control plane's certificates expire on 2031-01-01\n") || !strings.HasSuffix(got, "the kubeconfig in use expires on 2032-01-01\n") {
		t.Errorf("got:\n%s", got)
	}
}
