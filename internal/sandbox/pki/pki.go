// Package pki issues the sandbox's certificates.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// Pair is a certificate and its key, in PEM.
type Pair struct {
	Cert, Key []byte
}

// NewAuthority returns a self-signed certificate authority.
func NewAuthority(name string) (Pair, error) {
	return sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil, nil)
}

// Issue has the authority p sign a certificate that is good both for a server
// on 127.0.0.1 and for a client in the given groups.
func (p Pair) Issue(name string, groups ...string) (Pair, error) {
	authority, err := tls.X509KeyPair(p.Cert, p.Key)
	if err != nil {
		return Pair{}, fmt.Errorf("reading the certificate authority: %w", err)
	}
	return sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: groups},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, authority.Leaf, authority.PrivateKey)
}

func sign(template, parent *x509.Certificate, parentKey crypto.PrivateKey) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if parent == nil {
		parent, parentKey = template, key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(10, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return Pair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), Key: keyPEM}, err
}

// Save writes the pair to tls.crt and tls.key in dir, and its authority's certificate to ca.crt.
func (p Pair) Save(dir string, authority Pair) error {
	return errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "tls.crt"), p.Cert, 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), p.Key, 0o600),
		os.WriteFile(filepath.Join(dir, "ca.crt"), authority.Cert, 0o600),
	)
}

// Kubeconfig has the authority p issue an administrator's kubeconfig for the cluster at server.
func (p Pair) Kubeconfig(cluster, server string) ([]byte, error) {
	return p.KubeconfigFor(cluster, server, "sandbox-admin", "system:masters")
}

// KubeconfigFor has the authority p issue a kubeconfig for a user in the given groups.
func (p Pair) KubeconfigFor(cluster, server, user string, groups ...string) ([]byte, error) {
	pair, err := p.Issue(user, groups...)
	if err != nil {
		return nil, err
	}
	return p.KubeconfigWith(cluster, server, &clientcmdapi.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key})
}

// KubeconfigWith returns a kubeconfig that trusts the authority p, and logs in with credentials.
func (p Pair) KubeconfigWith(cluster, server string, credentials *clientcmdapi.AuthInfo) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{cluster: {Server: server, CertificateAuthorityData: p.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{cluster: credentials},
		Contexts:       map[string]*clientcmdapi.Context{cluster: {Cluster: cluster, AuthInfo: cluster}},
		CurrentContext: cluster,
	})
}
