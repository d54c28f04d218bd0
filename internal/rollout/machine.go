package rollout

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	// Infrastructure is empty if a control-plane machine does not say, and it then passes that comparison.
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
	// dataSecret is a worker's ready-made bootstrap data, in place of a template.
	dataSecret string
	set        set
	// settledIn is the pool that an assumed machine was made from.
	settledIn *Pool
}

// Assumed returns the machines that a pool has once it has settled.
func (p *Pool) Assumed() []Machine {
	machines := make([]Machine, max(0, p.Replicas))
	for i := range machines {
		machines[i] = Machine{
			Pool: p.Name, Version: p.Version, Infrastructure: p.Infrastructure, Bootstrap: p.Bootstrap,
			FailureDomain: p.FailureDomain, Config: p.configOf(i == 0), configKind: p.configKind(), dataSecret: p.dataSecret, settledIn: p,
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
func WorkerOf(pool string, m *clusterv1.Machine, owner *clusterv1.MachineSet) Machine {
	spec, machine := owner.Spec.Template.Spec, liveMachine(pool, m)
	machine.Version, machine.FailureDomain, machine.Created = spec.Version, spec.FailureDomain, owner.CreationTimestamp.Time
	machine.set = set{owner.Name, *cmp.Or(owner.Spec.Replicas, new(int32))}
	machine.dataSecret = *cmp.Or(spec.Bootstrap.DataSecretName, new(string))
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
