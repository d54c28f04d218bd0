package kube

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestAKubeconfigEndsWithItsClientCertificate(t *testing.T) {
	end := time.Date(2031, 5, 6, 0, 0, 0, 0, time.UTC)
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: end}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		t.Fatal(err)
	}
	content, file := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), filepath.Join(t.TempDir(), "client.crt")
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tls := range []rest.TLSClientConfig{{CertData: content}, {CertFile: file}} {
		if got := Expiry(&rest.Config{TLSClientConfig: tls}); !got.Equal(end) {
			t.Errorf("got %v", got)
		}
	}
	if got := Expiry(&rest.Config{BearerToken: "made-up"}); !got.IsZero() {
		t.Errorf("a token ends on %v", got)
	}
}
