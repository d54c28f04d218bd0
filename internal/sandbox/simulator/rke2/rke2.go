// Package rke2 simulates the RKE2 bootstrap and control plane providers, after their v0.25.
package rke2

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/distro"
	"coppice.dev/coppice/internal/sandbox/simulator/node"
)

// serverAnnotation holds the serverConfig that a Machine was made with.
const serverAnnotation = distro.ControlPlaneGroup + "/rke2-server-configuration"

// Distribution returns the pair of providers.
func Distribution() distro.Distribution {
	return distro.Distribution{
		ConfigKind:       schema.GroupVersionKind{Group: distro.BootstrapGroup, Version: "v1beta2", Kind: "RKE2Config"},
		ControlPlaneKind: schema.GroupVersionKind{Group: distro.ControlPlaneGroup, Version: "v1beta2", Kind: "RKE2ControlPlane"},
		Finalizer:        "rke2." + distro.ControlPlaneGroup,
		CommandsField:    "preRKE2Commands",
		Read:             read, Setup: setup, Status: status,
	}
}

type controlPlane struct {
	Spec struct {
		Replicas        int    `json:"replicas"`
		Version         string `json:"version"`
		MachineTemplate struct {
			Metadata clusterv1.ObjectMeta `json:"metadata"`
			Spec     struct {
				InfrastructureRef clusterv1.ContractVersionedObjectReference `json:"infrastructureRef"`
				Deletion          clusterv1.MachineDeletionSpec              `json:"deletion"`
			} `json:"spec"`
		} `json:"machineTemplate"`
		RolloutStrategy struct {
			Type          string `json:"type"`
			RollingUpdate struct {
				MaxSurge *intstr.IntOrString `json:"maxSurge"`
			} `json:"rollingUpdate"`
		} `json:"rolloutStrategy"`
	} `json:"spec"`
}

func equal(a, b any) bool {
	plainBools := []string{
		"protectKernelDefaults", "enableContainerdSElinux", "airGapped", "strict", "insecureSkipVerify",
		"cniMultusEnable", "supervisorMetrics", "embeddedRegistry", "exposeMetrics", "enforceSslVerify",
	}
	return reflect.DeepEqual(distro.Decoded(a, plainBools...), distro.Decoded(b, plainBools...))
}

func read(object *unstructured.Unstructured) (*distro.Desired, error) {
	var cp controlPlane
	if err := simulator.Decode(object, &cp); err != nil {
		return nil, err
	}
	template, strategy := cp.Spec.MachineTemplate, cp.Spec.RolloutStrategy
	surge := ptr.Deref(strategy.RollingUpdate.MaxSurge, intstr.FromInt32(1))
	d := &distro.Desired{
		Replicas: cp.Spec.Replicas, Surge: surge.IntValue(), Version: cp.Spec.Version,
		Template: template.Spec.InfrastructureRef, Deletion: template.Spec.Deletion,
		Config: simulator.Fields{}, Labels: map[string]string{}, Annotations: map[string]string{},
	}
	if strategy.Type != "RollingUpdate" {
		d.Stuck = simulator.Pendingf("unknown rollout strategy type %q", strategy.Type)
	}
	spec, _, _ := unstructured.NestedMap(object.Object, "spec")
	for _, key := range []string{"files", "preRKE2Commands", "postRKE2Commands", "agentConfig", "privateRegistriesConfig", "gzipUserData"} {
		if value, set := spec[key]; set {
			d.Config[key] = value
		}
	}
	server, _ := spec["serverConfig"].(simulator.Fields)
	encoded, err := json.Marshal(distro.Encoded(server))
	if err != nil {
		return nil, err
	}
	maps.Copy(d.Labels, template.Metadata.Labels)
	maps.Copy(d.Annotations, template.Metadata.Annotations)
	d.Labels[clusterv1.MachineControlPlaneNameLabel], d.Annotations[serverAnnotation] = object.GetName(), string(encoded)

	d.Current = func(machine *clusterv1.Machine, config *unstructured.Unstructured) bool {
		return machine.Spec.Version == d.Version && matchesServer(machine, server) && (config == nil || equal(config.Object["spec"], d.Config))
	}
	d.Sync = func(machine *clusterv1.Machine) {
		for key, value := range template.Metadata.Labels {
			metav1.SetMetaDataLabel(&machine.ObjectMeta, key, value)
		}
		for key, value := range template.Metadata.Annotations {
			metav1.SetMetaDataAnnotation(&machine.ObjectMeta, key, value)
		}
		machine.Spec.Deletion = d.Deletion
	}
	return d, nil
}

func matchesServer(machine *clusterv1.Machine, desired simulator.Fields) bool {
	encoded, annotated := machine.Annotations[serverAnnotation]
	var recorded simulator.Fields
	return !annotated || utiljson.Unmarshal([]byte(encoded), &recorded) == nil && equal(recorded, desired)
}

func setup(config, controlPlane *unstructured.Unstructured, _ *clusterv1.Machine, first bool) (node.Setup, error) {
	if servers, _, _ := unstructured.NestedStringSlice(controlPlane.Object, "status", "availableServerIPs"); !first && len(servers) == 0 {
		return node.Setup{}, simulator.Pending("waiting for a ready control plane machine to register with")
	}
	var c struct {
		Spec struct {
			Agent struct {
				Labels      []string          `json:"nodeLabels"`
				Annotations map[string]string `json:"nodeAnnotations"`
				Taints      []string          `json:"nodeTaints"`
				Kubelet     struct {
					ExtraArgs []string `json:"extraArgs"`
				} `json:"kubelet"`
			} `json:"agentConfig"`
		} `json:"spec"`
	}
	if err := simulator.Decode(config, &c); err != nil {
		return node.Setup{}, err
	}
	agent := c.Spec.Agent
	s := node.Setup{Annotations: agent.Annotations}
	s.AddLabels(agent.Labels)
	s.AddTaints(agent.Taints)
	for _, arg := range agent.Kubelet.ExtraArgs {
		flag, value, _ := strings.Cut(arg, "=")
		s.AddKubeletArgument(flag, value)
	}
	if cni := cmp.Or(simulator.Text(controlPlane, "spec", "serverConfig", "cni"), "canal"); cni != "none" {
		s.Network = "rke2-" + cni
	}
	return s, nil
}

func status(object *unstructured.Unstructured, o distro.Observed) simulator.Fields {
	underWay := func(kind string, holds bool) metav1.Condition {
		condition := simulator.Condition(kind, holds)
		if holds && o.Waiting != nil {
			condition.Message = o.Waiting.Error()
		}
		return condition
	}
	fields := simulator.Fields{
		"replicas": o.Replicas, "readyReplicas": o.Ready, "availableReplicas": o.Available, "upToDateReplicas": o.MarkedUpToDate,
		"conditions": simulator.Conditions(object, object.GetGeneration(),
			simulator.Condition("Initialized", o.Initialized),
			simulator.Condition(clusterv1.AvailableCondition, o.Initialized && o.Ready > 0),
			underWay(clusterv1.RollingOutCondition, o.RollingOut),
			underWay(clusterv1.ScalingUpCondition, o.Replicas < o.Desired),
			underWay(clusterv1.ScalingDownCondition, o.Replicas > o.Desired),
			simulator.Condition(clusterv1.MachinesReadyCondition, o.Ready == o.Replicas),
			simulator.Condition(clusterv1.MachinesUpToDateCondition, !o.RollingOut)),
	}
	if o.Initialized {
		fields["initialization"] = simulator.Fields{"controlPlaneInitialized": true}
	}
	if o.Ready > 0 {
		fields["version"], fields["availableServerIPs"] = o.Version, []string{o.Endpoint.Host}
	}
	return fields
}
