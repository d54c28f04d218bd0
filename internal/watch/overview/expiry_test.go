package overview

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"coppice.dev/coppice/internal/rollout"
)

func TestTheTableSaysWhenCertificatesEnd(t *testing.T) {
	end := time.Date(2031, 5, 6, 0, 0, 0, 0, time.UTC)
	fleet := Fleet{KubeconfigExpires: end.AddDate(0, 1, 0), Clusters: []Cluster{
		{Name: "a", Namespace: "a", Ready: true, Certificates: &rollout.Expiry{Time: end}},
		{Name: "b", Namespace: "b", Ready: true, Certificates: &rollout.Expiry{Time: end, Estimate: true}},
	}}
	var screen strings.Builder
	fleet.Table(&screen, 80, 24)
	if !regexp.MustCompile(`EXPIRES\na .* 2031-05-06\nb .* ~2031-05-06\n(?s:.*)kubeconfig in use expires on 2031-06-06\.\n$`).MatchString(screen.String()) {
		t.Errorf("got:\n%s", &screen)
	}
}
