package release

import (
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/kustomize"
)

// Annotations on a BareMetalHost that say what becomes of its disks.
const (
	// LonghornDisksAnnotation holds Longhorn's own description of the host's disks, in base64.
	LonghornDisksAnnotation = "coppice.dev/longhorn-disks"
	// LonghornMountsAnnotation holds DEVICE=PATH for each disk that is mounted, separated by spaces.
	LonghornMountsAnnotation = "coppice.dev/longhorn-mounts"
	// NeverCleanAnnotation is rendered on a host whose values turn cleaning off.
	NeverCleanAnnotation = "coppice.dev/never-clean"
	// CleanedAnnotation is set on a host as coppice turns its cleaning off, once it has its first image.
	CleanedAnnotation = "coppice.dev/cleaned-once"
	// RootSerialAnnotation holds the serial number that coppice has added to a used host's rootDeviceHints.
	RootSerialAnnotation = "coppice.dev/root-serial"
	// RootWWNAnnotation is the same for a disk that only its WWN tells from the others.
	RootWWNAnnotation = "coppice.dev/root-wwn"
	// WipeAnnotation is set on a host as coppice turns cleaning on again, to delete its cluster.
	WipeAnnotation = "coppice.dev/wipe"
)

// MACAnnotation on a host holds the MAC address of one of network_interfaces.
func MACAnnotation(name string) string { return "mac.coppice.dev/" + name }

// IgnoreHostPower has Flux write a host's online only as it creates the host.
// The schema requires the field, and afterwards it is the Metal3 provider's.
func IgnoreHostPower() kustomizev1.IgnoreRule {
	return kustomizev1.IgnoreRule{Paths: []string{"/spec/online"}, Target: &kustomize.Selector{Group: "metal3.io", Kind: "BareMetalHost"}}
}
