package rke2

import (
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/cluster"
)

// Config is the spec of an RKE2Config, which a control plane has inline.
type Config struct {
	Files []cluster.FileFields `json:"files,omitempty"`
	Pre   []string             `json:"preRKE2Commands,omitempty"`
	Post  []string             `json:"postRKE2Commands,omitempty"`
	Agent agent                `json:"agentConfig"`
	// Gzip is spelt out, so that a new default of the provider's replaces nothing.
	Gzip bool `json:"gzipUserData"`
}

type agent struct {
	Format      string            `json:"format"`
	NodeName    string            `json:"nodeName,omitempty"`
	Labels      []string          `json:"nodeLabels,omitempty"`
	Annotations map[string]string `json:"nodeAnnotations,omitempty"`
	Taints      []string          `json:"nodeTaints,omitempty"`
	CISProfile  string            `json:"cisProfile,omitempty"`
	AirGapped   bool              `json:"airGapped,omitempty"`
	Kubelet     component         `json:"kubelet,omitzero"`
	NTP         struct {
		Enabled bool     `json:"enabled"`
		Servers []string `json:"servers"`
	} `json:"ntp,omitzero"`
	UserData struct {
		Config string `json:"config,omitempty"`
		Strict bool   `json:"strict,omitempty"`
	} `json:"additionalUserData,omitzero"`
}

type component struct {
	Args []string `json:"extraArgs"`
}

type controlPlaneSpec struct {
	Config              `json:",inline"`
	Replicas            int32  `json:"replicas"`
	Version             string `json:"version"`
	RegistrationMethod  string `json:"registrationMethod"`
	RegistrationAddress string `json:"registrationAddress,omitempty"`
	Server              struct {
		CNI           string    `json:"cni"`
		SANs          []string  `json:"tlsSan,omitempty"`
		CloudProvider string    `json:"cloudProviderName,omitempty"`
		APIServer     component `json:"kubeAPIServer,omitzero"`
		Etcd          struct {
			Custom component `json:"customConfig"`
		} `json:"etcd,omitzero"`
		Disable struct {
			Kubernetes []string `json:"kubernetesComponents"`
			Plugins    []string `json:"pluginComponents"`
		} `json:"disableComponents"`
	} `json:"serverConfig"`
	MachineTemplate struct {
		Metadata clusterv1.ObjectMeta `json:"metadata,omitzero"`
		Spec     struct {
			Infrastructure clusterv1.ContractVersionedObjectReference `json:"infrastructureRef"`
			Deletion       clusterv1.MachineDeletionSpec              `json:"deletion"`
		} `json:"spec"`
	} `json:"machineTemplate"`
	Strategy struct {
		Type          string `json:"type"`
		RollingUpdate struct {
			MaxSurge *intstr.IntOrString `json:"maxSurge"`
		} `json:"rollingUpdate"`
	} `json:"rolloutStrategy"`
}
