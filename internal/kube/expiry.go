package kube

import (
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// Expiry returns when the client certificate of a kubeconfig ends, or the zero time if it has none.
func Expiry(config *rest.Config) time.Time {
	config = rest.CopyConfig(config)
	// Connecting reports a file that cannot be read, or that is no certificate.
	if rest.LoadTLSFiles(config) != nil {
		return time.Time{}
	}
	chain, err := cert.ParseCertsPEM(config.CertData)
	if err != nil {
		return time.Time{}
	}
	return chain[0].NotAfter.UTC()
}
