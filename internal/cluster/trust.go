package cluster

import (
	"crypto/x509"
	"encoding/base64"
	"strings"
)

// trust has a node trust additional_ca, wherever Ubuntu or SUSE looks for it.
func (b *Build) trust(n *Node) {
	ca := b.Spec.CA
	if ca.Value == "" {
		return
	}
	if decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(ca.Value), "")); err == nil {
		ca.Value = string(decoded)
	}
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(ca.Value)) {
		b.Root().At("additional_ca").Rejectf("Paste the PEM text, as it is or in base64.", "holds no certificate")
	}
	ca.Value = strings.TrimSpace(ca.Value) + "\n"
	for _, dir := range []string{"/etc/pki/trust/anchors", "/usr/local/share/ca-certificates"} {
		n.OwnFiles = append(n.OwnFiles, File{Path: dir + "/additional-ca.crt", Permissions: "0644", Content: ca})
	}
	n.Setup = append(n.Setup, "update-ca-certificates")
}
