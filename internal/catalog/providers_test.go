package catalog_test

import (
	"strings"
	"testing"
)

func TestAProvidersImageCanComeFromElsewhereAndKeepsItsProxy(t *testing.T) {
	const key = "units.capd.providers.InfrastructureProvider.image="
	content := files{"values.yaml": "proxies: {https_proxy: 'http://proxy.example.net:3128'}"}
	c := mustLoad(t, content, key+"registry.example.net/capd-manager:v1").Management()
	got := field(t, unit(t, c.Bootstrap, "capd"), "InfrastructureProvider", "spec.deployment.containers")
	if !strings.Contains(got, `"imageUrl":"registry.example.net/capd-manager:v1"`) || !strings.Contains(got, "HTTPS_PROXY") {
		t.Errorf("got %s", got)
	}
	if _, got := load(t, content, key+"no image"); !strings.Contains(got, "names no container image") {
		t.Errorf("got %q", got)
	}
}
