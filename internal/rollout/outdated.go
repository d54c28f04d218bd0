package rollout

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/json"
)

// Outdated returns the fields for which the pool's controller would replace a
// machine, or none. An error means that it cannot be told.
func (p *Pool) Outdated(m Machine, now time.Time) ([]string, error) {
	kind := p.Owner.GetKind()
	if _, known := layoutOf(kind); !known {
		return nil, fmt.Errorf("coppice does not know when a %s replaces machines", kind)
	}
	var fields []string
	check := func(differs bool, path string) {
		if differs {
			fields = append(fields, kind+"."+path)
		}
	}
	check(!SameVersion(kind, m.Version, p.Version), p.layout.version)
	check((m.Infrastructure.Name != "" || kind == deploymentKind) && m.Infrastructure != p.Infrastructure, p.layout.infrastructure+".name")
	due := p.scheduled(m, now)
	check(due != "", due)
	if m.settledIn != nil && m.settledIn.Owner.GetKind() == kind {
		fields = append(fields, p.identity().Diff(m.settledIn.identity())...)
	}
	if kind == deploymentKind {
		check(m.Bootstrap != p.Bootstrap, "spec.template.spec.bootstrap.configRef.name")
		check(m.FailureDomain != p.FailureDomain, "spec.template.spec.failureDomain")
		check(m.dataSecret != p.dataSecret, "spec.template.spec.bootstrap.dataSecretName")
		return fields, p.doubt(m)
	}
	if m.configKind != "" && m.configKind != p.configKind() {
		return append(fields, "Cluster.spec.controlPlaneRef"), nil
	}
	var settings []string
	var err error
	switch kind {
	case kubeadmKind:
		settings, err = kubeadmOutdated(p, m, now)
	case rke2Kind:
		settings = rke2Outdated(p, m)
	case ck8sKind:
		settings = ck8sOutdated(p, m)
	}
	return append(fields, settings...), cmp.Or(err, p.doubt(m))
}

// SameVersion reports whether a kind of owner takes a machine's version for the one that it wants.
// Only Canonical's is lenient: to RKE2's, v1.33.10 is not v1.33.10+rke2r2.
func SameVersion(kind, machine, wanted string) bool {
	if kind == ck8sKind {
		return strings.TrimPrefix(machine, "v") == strings.TrimPrefix(wanted, "v")
	}
	return machine == wanted
}

func rke2Outdated(p *Pool, m Machine) []string {
	want, have := p.configOf(false), map[string]any{}
	for key, value := range want {
		if have[key] = value; m.Config != nil {
			have[key] = m.Config[key]
		}
	}
	if m.Object != nil {
		have["serverConfig"] = want["serverConfig"]
		if recorded, ok := m.Object.Annotations[rke2ServerAnnotation]; ok {
			var server map[string]any
			if json.Unmarshal([]byte(recorded), &server) != nil {
				return []string{rke2Kind + ".spec.serverConfig"}
			}
			have["serverConfig"] = server
		}
	}
	wanted, had := p.settings(want), p.settings(have)
	if m.Object == nil {
		// Nothing has been through the provider's webhook, which fills this in.
		const format = rke2Kind + ".spec.agentConfig.format"
		wanted[format], had[format] = cmp.Or(wanted[format], any("cloud-config")), cmp.Or(had[format], any("cloud-config"))
	}
	return wanted.Diff(had)
}

// NeedsConsentToUpdate reports whether the guard refuses to let a control plane go from one spec to this one without consent.
// It compares the fields as they are written, where the controller compares what they mean.
func (p *Pool) NeedsConsentToUpdate(from *Pool) bool {
	differs := func(path string) bool { return !Equal(Field(p.Owner, path), Field(from.Owner, path)) }
	return p.Owner.GetKind() == ck8sKind && (p.Replicas < from.Replicas || p.Infrastructure != from.Infrastructure ||
		differs("spec.version") || differs("spec.spec") || Field(p.Owner, "spec.rolloutAfter") != nil && differs("spec.rolloutAfter"))
}

func ck8sOutdated(p *Pool, m Machine) []string {
	if m.Config == nil {
		return nil
	}
	const path = ck8sKind + ".spec.spec"
	want, have := p.settings(p.configOf(false)), p.settings(m.Config)
	delete(want, path+".version")
	delete(have, path+".version")
	return want.Diff(have)
}

// configPaths are where the control planes that compare by plain equality have their settings.
var configPaths = map[string]string{rke2Kind: rke2Kind + ".spec", ck8sKind: ck8sKind + ".spec.spec"}

// optional are their sections that are pointers in Go, so that an empty one differs from none.
var optional = map[string][]string{
	ck8sKind: {"bootstrapConfig"},
	rke2Kind: strings.Fields(`agentConfig.ntp agentConfig.kubelet agentConfig.kubeProxy agentConfig.resolvConf agentConfig.imageCredentialProviderConfigMap
		serverConfig.kubeAPIServer serverConfig.kubeControllerManager serverConfig.kubeScheduler serverConfig.cloudControllerManager serverConfig.etcd.customConfig
		serverConfig.auditPolicySecret serverConfig.secretsEncryption serverConfig.cloudProviderConfigMap serverConfig.externalDatastoreSecret serverConfig.etcd.backupConfig.s3`),
}

// settings returns a machine's, as such a control plane compares them.
func (p *Pool) settings(config map[string]any) Fields {
	return p.markEmpty(Fields{}.Add(configPaths[p.Owner.GetKind()], config), config)
}

// keyed are their maps of sections, in which an entry counts even if it is empty.
var keyed = map[string][]string{rke2Kind: {"privateRegistriesConfig.mirrors", "privateRegistriesConfig.configs"}}

// markEmpty adds the optional sections and the entries that are there and hold nothing.
func (p *Pool) markEmpty(fields Fields, config map[string]any) Fields {
	kind := p.Owner.GetKind()
	mark := func(path string, v any) {
		if section, ok := v.(map[string]any); ok && len(Fields{}.Add("", section)) == 0 {
			fields[configPaths[kind]+"."+path] = "{}"
		}
	}
	for _, path := range optional[kind] {
		mark(path, at(config, path))
	}
	for _, path := range keyed[kind] {
		entries, _ := at(config, path).(map[string]any)
		for key, entry := range entries {
			mark(path+"."+key, entry)
		}
	}
	return fields
}
