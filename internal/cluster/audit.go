package cluster

import (
	"encoding/json"
	"slices"
	"strings"

	"coppice.dev/coppice/internal/values"
)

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
	checkStages(at, policy.OmitStages)
	for i, rule := range policy.Rules {
		rule.check(at.At("rules").Item(i))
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

// check judges a rule as the API server does, which would refuse to start.
func (r AuditRule) check(at Place) {
	at.At("level").Choose(r.Level, "None", "Metadata", "Request", "RequestResponse")
	checkStages(at, r.OmitStages)
	for i, url := range r.NonResourceURLs {
		if url != "*" && (!strings.HasPrefix(url, "/") || strings.Contains(url[:len(url)-1], "*")) {
			at.At("nonResourceURLs").Item(i).Rejectf("Start it with a slash, and put a * only at its end.", "is no path that an audit rule takes")
		}
	}
	if len(r.NonResourceURLs) > 0 && len(r.Resources)+len(r.Namespaces) > 0 {
		at.At("nonResourceURLs").Rejectf("Make two rules of it.", "cannot be beside resources or namespaces")
	}
	for i, group := range r.Resources {
		at := at.At("resources").Item(i)
		if group.Group != "*" {
			at.At("group").CheckName(group.Group, "group of resources")
		}
		if len(group.Names)+len(group.SylvaNames) > 0 && len(group.Resources) == 0 {
			at.At("resources").Rejectf("List the resources that have those names.", "is missing")
		}
	}
}

func checkStages(at Place, stages []string) {
	for i, stage := range stages {
		at.At("omitStages").Item(i).Choose(stage, "RequestReceived", "ResponseStarted", "ResponseComplete", "Panic")
	}
}
