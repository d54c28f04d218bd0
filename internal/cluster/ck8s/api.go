package ck8s

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/cluster"
)

type configSpec struct {
	Files        []cluster.FileFields `json:"files,omitempty"`
	Pre          []string             `json:"preRunCommands,omitempty"`
	Post         []string             `json:"postRunCommands,omitempty"`
	UserData     map[string]string    `json:"additionalUserData,omitempty"`
	AirGapped    bool                 `json:"airGapped,omitempty"`
	HTTPProxy    string               `json:"httpProxy,omitempty"`
	HTTPSProxy   string               `json:"httpsProxy,omitempty"`
	NoProxy      string               `json:"noProxy,omitempty"`
	NodeName     string               `json:"nodeName,omitempty"`
	KubeletArgs  map[string]string    `json:"extraKubeletArgs,omitempty"`
	ControlPlane struct {
		SANs          []string          `json:"extraSANs,omitempty"`
		CloudProvider string            `json:"cloudProvider,omitempty"`
		Taints        []string          `json:"nodeTaints,omitempty"`
		APIServerArgs map[string]string `json:"extraKubeAPIServerArgs,omitempty"`
	} `json:"controlPlane,omitzero"`
	Features *features `json:"initConfig,omitempty"`
}

// features are those of the snap's own that a unit of the catalog replaces.
type features struct {
	Network      bool `json:"enableDefaultNetwork"`
	Gateway      bool `json:"enableDefaultGateway"`
	Ingress      bool `json:"enableDefaultIngress"`
	LoadBalancer bool `json:"enableDefaultLoadBalancer"`
	LocalStorage bool `json:"enableDefaultLocalStorage"`
}

type controlPlaneSpec struct {
	Replicas        int32      `json:"replicas"`
	Version         string     `json:"version"`
	Config          configSpec `json:"spec"`
	MachineTemplate struct {
		Metadata         clusterv1.ObjectMeta   `json:"metadata,omitzero"`
		Infrastructure   corev1.ObjectReference `json:"infrastructureTemplate"`
		cluster.Timeouts `json:",inline"`
	} `json:"machineTemplate"`
	Strategy struct {
		RollingUpdate struct {
			MaxSurge *intstr.IntOrString `json:"maxSurge"`
		} `json:"rollingUpdate"`
	} `json:"rolloutStrategy"`
}
