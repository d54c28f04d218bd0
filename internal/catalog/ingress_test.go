package catalog_test

import (
	"strings"
	"testing"
)

func TestTwoIngressControllersCannotShareTheClustersAddress(t *testing.T) {
	const both = "  ingress-nginx: {enabled: true}\n  traefik: {enabled: true}\n"
	if _, got := load(t, newSite(t, "capo", "cabpk", both)); !strings.Contains(got, "would share ports 80 and 443") {
		t.Errorf("got %q", got)
	}
	mustLoad(t, newSite(t, "capo", "cabpk", "  traefik: {enabled: true}\n"))
	mustLoad(t, newSite(t, "capo", "cabpk", "  ingress-nginx: {enabled: true}\n  traefik: {enabled: true, helmrelease_spec: {values: {service: {spec: {externalIPs: [203.0.113.9]}}}}}\n"))
}
