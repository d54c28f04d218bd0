package cluster

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/values"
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

// Where a control-plane node has its audit policy and log.
const (
	AuditPolicyPath = "/etc/kubernetes/audit/policy.json"
	AuditLogDir     = "/var/log/kubernetes/audit"
)

// AuditPolicy returns the file at AuditPolicyPath, if the pool's nodes need one.
func (b *Build) AuditPolicy(p *Pool) []File {
	policy, at := b.Spec.Audit, b.Root().At("audit_policies")
	if !p.IsControlPlane() || len(at.Node.Keys()) == 0 {
		return nil
	}
	if len(policy.Rules) == 0 {
		at.At("rules").Rejectf("List at least one rule.", "is empty, so the API server would not start")
	}
	for i, rule := range policy.Rules {
		at.At("rules").Item(i).At("level").Choose(rule.Level, "None", "Metadata", "Request", "RequestResponse")
		for j := range rule.Resources {
			r := &rule.Resources[j]
			r.Names, r.SylvaNames = slices.Concat(r.Names, r.SylvaNames), nil
		}
	}
	text, _ := json.MarshalIndent(map[string]any{ // structs of text always marshal
		"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": policy.OmitStages, "rules": policy.Rules,
	}, "", " ")
	return []File{{Path: AuditPolicyPath, Permissions: "0600", Content: values.Text{Value: string(text) + "\n"}}}
}

// AuditArguments returns the API server's arguments for AuditPolicy.
func AuditArguments() map[string]string {
	return map[string]string{
		"audit-policy-file": AuditPolicyPath, "audit-log-path": AuditLogDir + "/audit.log",
		"audit-log-maxage": "30", "audit-log-maxbackup": "10", "audit-log-maxsize": "100",
	}
}
