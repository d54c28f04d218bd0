package serve

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"coppice.dev/coppice/internal/osimage/imagetest"
)

func TestARenewedCertificateIsServedWithoutARestart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tls.pem")
	issue := func() []byte {
		public, private, err := ed25519.GenerateKey(rand.Reader)
		imagetest.Check(t, err)
		certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
		imagetest.Check(t, err)
		key, err := x509.MarshalPKCS8PrivateKey(private)
		imagetest.Check(t, err)
		content := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
		imagetest.Check(t, os.WriteFile(file, content, 0o600))
		return certificate
	}
	issue()
	config, err := Certificate(file, file)
	imagetest.Check(t, err)
	renewed := issue()
	served, err := config.GetCertificate(nil)
	imagetest.Check(t, err)
	if !bytes.Equal(served.Certificate[0], renewed) {
		t.Error("it serves the certificate that it started with")
	}
}
