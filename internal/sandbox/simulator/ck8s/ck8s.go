// Package ck8s simulates the Canonical Kubernetes bootstrap and control plane providers, after their v0.6.
package ck8s

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/distro"
	"coppice.dev/coppice/internal/sandbox/simulator/node"
)

// serverAnnotation is written on a Machine, and never compared.
const serverAnnotation = distro.ControlPlaneGroup + "/ck8s-server-configuration"

// Distribution returns the pair of providers.
func Distribution() distro.Distribution {
	return distro.Distribution{
		ConfigKind:         schema.GroupVersionKind{Group: distro.BootstrapGroup, Version: "v1beta2", Kind: "CK8sConfig"},
		ControlPlaneKind:   schema.GroupVersionKind{Group: distro.ControlPlaneGroup, Version: "v1beta2", Kind: "CK8sControlPlane"},
		CommandsField:      "preRunCommands",
		Finalizer:          "ck8s." + distro.ControlPlaneGroup,
		Legacy:             true,
		RemovesMemberFirst: true,
		Read:               read, Setup: setup, Status: status,
	}
}

type controlPlane struct {
	Spec struct {
		Replicas        int          `json:"replicas"`
		Version         string       `json:"version"`
		RolloutAfter    *metav1.Time `json:"rolloutAfter"`
		MachineTemplate struct {
			Metadata       clusterv1.ObjectMeta   `json:"metadata"`
			Infrastructure corev1.ObjectReference `json:"infrastructureTemplate"`
			Drain          *metav1.Duration       `json:"nodeDrainTimeout"`
			VolumeDetach   *metav1.Duration       `json:"nodeVolumeDetachTimeout"`
			Deletion       *metav1.Duration       `json:"nodeDeletionTimeout"`
		} `json:"machineTemplate"`
		RolloutStrategy struct {
			RollingUpdate struct {
				MaxSurge intstr.IntOrString `json:"maxSurge"`
			} `json:"rollingUpdate"`
		} `json:"rolloutStrategy"`
	} `json:"spec"`
}

func seconds(d *metav1.Duration) *int32 {
	if d == nil {
		return nil
	}
	return new(int32(d.Seconds()))
}

// compared returns the part of a config's spec that decides a rollout.
func compared(spec any) any {
	fields, _ := spec.(simulator.Fields)
	fields = maps.Clone(fields)
	delete(fields, "version")
	return distro.Decoded(fields, "airGapped")
}

func read(object *unstructured.Unstructured) (*distro.Desired, error) {
	var cp controlPlane
	if err := simulator.Decode(object, &cp); err != nil {
		return nil, err
	}
	template := cp.Spec.MachineTemplate
	config, _, _ := unstructured.NestedMap(object.Object, "spec", "spec")
	server, _ := config["controlPlane"].(simulator.Fields)
	encoded, err := json.Marshal(distro.Encoded(server))
	if err != nil {
		return nil, err
	}
	d := &distro.Desired{
		Replicas: cp.Spec.Replicas, Surge: cp.Spec.RolloutStrategy.RollingUpdate.MaxSurge.IntValue(), Version: cp.Spec.Version, Config: config,
		Template: clusterv1.ContractVersionedObjectReference{
			APIGroup: template.Infrastructure.GroupVersionKind().Group, Kind: template.Infrastructure.Kind, Name: template.Infrastructure.Name,
		},
		Labels: map[string]string{}, Annotations: map[string]string{serverAnnotation: string(encoded)},
		Deletion: clusterv1.MachineDeletionSpec{
			NodeDrainTimeoutSeconds: seconds(template.Drain), NodeVolumeDetachTimeoutSeconds: seconds(template.VolumeDetach),
			NodeDeletionTimeoutSeconds: seconds(template.Deletion),
		},
	}
	maps.Copy(d.Labels, template.Metadata.Labels)
	d.Labels[clusterv1.MachineControlPlaneNameLabel] = ""

	d.Current = func(machine *clusterv1.Machine, own *unstructured.Unstructured) bool {
		if after := cp.Spec.RolloutAfter; after != nil && after.Time.Before(time.Now()) && machine.CreationTimestamp.Before(after) {
			return false
		}
		return strings.TrimPrefix(machine.Spec.Version, "v") == strings.TrimPrefix(d.Version, "v") &&
			(own == nil || reflect.DeepEqual(compared(own.Object["spec"]), compared(config)))
	}
	// Labels and timeouts reach new machines only.
	d.Sync = func(machine *clusterv1.Machine) {
		for key, value := range template.Metadata.Annotations {
			metav1.SetMetaDataAnnotation(&machine.ObjectMeta, key, value)
		}
	}
	return d, nil
}

func setup(config, _ *unstructured.Unstructured, machine *clusterv1.Machine, _ bool) (s node.Setup, err error) {
	var c struct {
		Spec struct {
			KubeletArgs  map[string]*string `json:"extraKubeletArgs"`
			ControlPlane struct {
				Taints []string `json:"nodeTaints"`
			} `json:"controlPlane"`
			Init struct {
				Network *bool `json:"enableDefaultNetwork"`
			} `json:"initConfig"`
		} `json:"spec"`
	}
	if err := simulator.Decode(config, &c); err != nil {
		return s, err
	}
	if node.IsControlPlane(machine) {
		s.AddTaints(c.Spec.ControlPlane.Taints)
	}
	for flag, value := range c.Spec.KubeletArgs {
		s.AddKubeletArgument(flag, ptr.Deref(value, ""))
	}
	if ptr.Deref(c.Spec.Init.Network, true) {
		s.Network = "cilium"
	}
	return s, nil
}

func status(object *unstructured.Unstructured, o distro.Observed) simulator.Fields {
	ready := simulator.Holds(object, clusterv1.AvailableCondition) || o.Ready > 0
	resized := o.Replicas == o.Desired && o.Ready == o.Replicas
	overall := simulator.Condition(clusterv1.ReadyCondition, resized && !o.RollingOut)
	if o.Waiting != nil {
		overall = simulator.Outcome(clusterv1.ReadyCondition, o.Waiting)
	}
	return simulator.Fields{
		"initialized": o.Initialized, "ready": ready, "version": o.Version,
		"replicas": omitZero(o.Replicas), "updatedReplicas": omitZero(o.UpToDate),
		"readyReplicas": omitZero(o.Ready), "unavailableReplicas": omitZero(o.Replicas - o.Ready),
		"conditions": simulator.Conditions(object, 0, overall,
			simulator.Condition(clusterv1.AvailableCondition, ready),
			simulator.Condition("Resized", resized),
			simulator.Condition("MachinesSpecUpToDate", !o.RollingOut)),
	}
}

// omitZero leaves out a count as the provider does, which a health check must allow for.
func omitZero(count int) any {
	if count == 0 {
		return nil
	}
	return count
}
