package catalog_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"testing"
)

func newAuthority(t *testing.T) string {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestAnImageServerThatTheNodesCouldNotPullIsRefused(t *testing.T) {
	const (
		plain  = "registry: {push: 'registry.example.net:5000/site', plain_http: true}"
		mirror = `registry_mirrors.hosts_config.registry\.example\.net:5000[0].mirror_url=`
	)
	authority := newAuthority(t)
	private := "registry: {push: 'registry.example.net:5000/site', ca: " + asJSON(authority) + "}"
	trusting := func(ca string) string {
		return "cluster.additional_ca=" + base64.StdEncoding.EncodeToString([]byte(ca))
	}
	for name, c := range map[string]struct{ settings, sets, want string }{
		"plain HTTP":               {plain, "", "containerd would use HTTPS"},
		"an image of another name": {plain, "os_image_server.image=registry.example.net:5000/other:1", "containerd would use HTTPS"},
		"a mirror that has TLS":    {plain, mirror + "https://registry.example.net:5000", "containerd would use HTTPS"},
		"a mirror that has none":   {plain, mirror + "http://registry.example.net:5000", ""},
		"an image from elsewhere":  {plain, "os_image_server.image=public.example.net/coppice:1", ""},
		"a private authority":      {private, "", "do not trust the authority"},
		"nodes that trust another": {private, trusting(newAuthority(t)), "do not trust the authority"},
		"nodes that trust it":      {private, trusting(authority), ""},
		"an OS image that does":    {private, "os_image_server.nodes_trust_registry=true", ""},
	} {
		content := newSite(t, "capm3", "cabpk", "")
		content["coppice.yaml"] = c.settings
		if _, got := load(t, content, strings.Fields(c.sets)...); (got == "") != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "warning") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
