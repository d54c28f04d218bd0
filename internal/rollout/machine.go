package rollout

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Machine is a machine, and what it was made from.
type Machine struct {
	// Name and UID are empty for a machine that is only assumed.
	Name, UID string
	Pool      string
	// Leaving is set once the machine is being deleted.
	Leaving bool
	Version string
	// Infrastructure is empty if the machine does not say, and it then passes that comparison.
	Infrastructure, Bootstrap Ref
	FailureDomain             string
	// Created is the machine's time in a control plane, and its MachineSet's in a deployment.
	Created time.Time
	// Config is a control-plane machine's own bootstrap settings. Without any, it passes that comparison.
	Config map[string]any
	// Object is the live Machine.
	Object *clusterv1.Machine

	// configKind is the kind of object that Config is from.
	configKind string
}

// Assumed returns the machines that a pool has once it has settled.
func (p *Pool) Assumed() []Machine {
	machines := make([]Machine, max(0, p.Replicas))
	for i := range machines {
		machines[i] = Machine{
			Pool: p.Name, Version: p.Version, Infrastructure: p.Infrastructure, Bootstrap: p.Bootstrap,
			FailureDomain: p.FailureDomain, Config: p.configOf(i == 0), configKind: p.configKind(),
		}
	}
	return machines
}

func (p *Pool) configKind() string {
	return strings.TrimSuffix(p.Owner.GetKind(), "ControlPlane") + "Config"
}

// configOf returns the settings that a control plane gives a machine.
func (p *Pool) configOf(first bool) map[string]any {
	switch p.Owner.GetKind() {
	case kubeadmKind:
		return kubeadmConfigOf(p, first)
	case ck8sKind:
		config, _ := at(p.Owner.Object, "spec.spec").(map[string]any)
		return config
	case rke2Kind:
		config := map[string]any{}
		for _, path := range p.layout.settings {
			config[strings.TrimPrefix(path, "spec.")] = at(p.Owner.Object, path)
		}
		return config
	}
	return nil
}

// WorkerOf describes a live machine of a deployment, which is judged by its MachineSet.
func WorkerOf(pool string, m *clusterv1.Machine, set *clusterv1.MachineSet) Machine {
	spec, machine := set.Spec.Template.Spec, liveMachine(pool, m)
	machine.Version, machine.FailureDomain, machine.Created = spec.Version, spec.FailureDomain, set.CreationTimestamp.Time
	machine.Infrastructure = Ref{spec.InfrastructureRef.APIGroup, spec.InfrastructureRef.Kind, spec.InfrastructureRef.Name}
	machine.Bootstrap = Ref{spec.Bootstrap.ConfigRef.APIGroup, spec.Bootstrap.ConfigRef.Kind, spec.Bootstrap.ConfigRef.Name}
	return machine
}

// rke2ServerAnnotation is where RKE2's control plane records a machine's serverConfig.
const rke2ServerAnnotation = "controlplane.cluster.x-k8s.io/rke2-server-configuration"

// ControlPlaneMachineOf describes a live control-plane machine. infrastructure and config may be nil.
func ControlPlaneMachineOf(m *clusterv1.Machine, infrastructure, config *unstructured.Unstructured) Machine {
	machine := liveMachine(ControlPlane, m)
	if infrastructure != nil {
		from := infrastructure.GetAnnotations()
		if kind, group, ok := strings.Cut(from[clusterv1.TemplateClonedFromGroupKindAnnotation], "."); ok {
			machine.Infrastructure = Ref{group, kind, from[clusterv1.TemplateClonedFromNameAnnotation]}
		}
	}
	if config != nil {
		machine.configKind = config.GetKind()
		machine.Config, _, _ = unstructured.NestedMap(config.Object, "spec")
	}
	return machine
}

func liveMachine(pool string, m *clusterv1.Machine) Machine {
	return Machine{
		Name: m.Name, UID: string(m.UID), Pool: pool, Leaving: m.DeletionTimestamp != nil,
		Version: m.Spec.Version, Created: m.CreationTimestamp.Time, Object: m,
	}
}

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
	check(!p.hasVersion(m.Version), p.layout.version)
	check(m.Infrastructure.Name != "" && m.Infrastructure != p.Infrastructure, p.layout.infrastructure+".name")
	for _, path := range []string{"spec.rollout.after", "spec.rolloutAfter"} {
		after, err := time.Parse(time.RFC3339, text(p.Owner.Object, path))
		check(err == nil && after.Before(now) && m.Created.Before(after), path)
	}
	if kind == deploymentKind {
		check(m.Bootstrap != p.Bootstrap, "spec.template.spec.bootstrap.configRef.name")
		check(m.FailureDomain != p.FailureDomain, "spec.template.spec.failureDomain")
		return fields, nil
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
	return append(fields, settings...), err
}

func (p *Pool) hasVersion(version string) bool {
	switch p.Owner.GetKind() {
	case ck8sKind:
		return strings.TrimPrefix(version, "v") == strings.TrimPrefix(p.Version, "v")
	case rke2Kind:
		// A machine from an early release of the provider has the version without its suffix.
		plain, _, _ := strings.Cut(p.Version, "+")
		return version == p.Version || version == plain
	}
	return version == p.Version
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
	return Fields{}.Add(rke2Kind+".spec", want).Diff(Fields{}.Add(rke2Kind+".spec", have))
}

func ck8sOutdated(p *Pool, m Machine) []string {
	if m.Config == nil {
		return nil
	}
	const path = ck8sKind + ".spec.spec"
	want, have := Fields{}.Add(path, p.configOf(false)), Fields{}.Add(path, m.Config)
	delete(want, path+".version")
	delete(have, path+".version")
	return want.Diff(have)
}
