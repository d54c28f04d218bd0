// Package baremetal simulates the Bare Metal Operator, Ironic and the servers behind them.
package baremetal

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

// Program names the operator's image, its chart and its repository.
const Program = "baremetal-operator"

// The annotations by which a host keeps its state through a move.
const (
	PausedAnnotation = "baremetalhost.metal3.io/paused"
	StatusAnnotation = "baremetalhost.metal3.io/status"
)

// The provisioning states of a host.
const (
	unmanaged             = "unmanaged"
	registering           = "registering"
	inspecting            = "inspecting"
	Available             = "available"
	provisioning          = "provisioning"
	Provisioned           = "provisioned"
	externallyProvisioned = "externally provisioned"
	deprovisioning        = "deprovisioning"
)

func group() schema.GroupVersion { return schema.GroupVersion{Group: "metal3.io", Version: "v1alpha1"} }

// HostKind is BareMetalHost.
func HostKind() schema.GroupVersionKind { return group().WithKind("BareMetalHost") }

// CRDs defines the operator's kinds. As upstream's, they lack the label by which a move finds a kind.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	hosts, hardware := simulator.CRD(HostKind()), simulator.CRD(group().WithKind("HardwareData"))
	hosts.Spec.Names.ShortNames = []string{"bmh"}
	hardware.Name, hardware.Spec.Names.Plural = "hardwaredata."+group().Group, "hardwaredata"
	return []*apiextensionsv1.CustomResourceDefinition{hosts, hardware}
}

// Image is an OS image, as a host names it.
type Image struct {
	URL          string `json:"url"`
	Checksum     string `json:"checksum,omitempty"`
	ChecksumType string `json:"checksumType,omitempty"`
	Format       string `json:"format,omitempty"`
}

// Host is a BareMetalHost, with the fields that the simulation reads.
type Host struct {
	*unstructured.Unstructured
	Spec   HostSpec
	Status HostStatus
}

// HostSpec is part of a host's spec.
type HostSpec struct {
	Online                bool                   `json:"online"`
	ExternallyProvisioned bool                   `json:"externallyProvisioned"`
	Image                 Image                  `json:"image"`
	ConsumerRef           corev1.ObjectReference `json:"consumerRef"`
	BootMAC               string                 `json:"bootMACAddress"`
	CleaningMode          string                 `json:"automatedCleaningMode"`
	RootDevice            diskHints              `json:"rootDeviceHints"`
	BMC                   struct {
		Address         string `json:"address"`
		CredentialsName string `json:"credentialsName"`
	} `json:"bmc"`
}

// rootDisk is the disk that gets the image.
func (s HostSpec) rootDisk() string { return cmp.Or(s.RootDevice.Name, "/dev/sda") }

// HostStatus is part of a host's status.
type HostStatus struct {
	ErrorMessage string `json:"errorMessage"`
	Provisioning struct {
		State string `json:"state"`
		Image Image  `json:"image"`
	} `json:"provisioning"`
}

// ReadHost interprets a BareMetalHost.
func ReadHost(object *unstructured.Unstructured) (*Host, error) {
	var fields struct {
		Spec   HostSpec   `json:"spec"`
		Status HostStatus `json:"status"`
	}
	err := simulator.Decode(object, &fields)
	return &Host{object, fields.Spec, fields.Status}, err
}
