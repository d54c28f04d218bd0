package admission

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

const (
	// pretendEtcd is the endpoint of the external etcd that the sandbox's
	// kubeadm control plane manager adds to its own view of a control plane.
	pretendEtcd = "https://etcd.sandbox.invalid"
	// certificatesExpiry spares that manager from asking a machine for the date.
	certificatesExpiry = "2100-01-01T00:00:00Z"
)

// restoreKubeadmConfig stores a control plane machine's config as it would be in reality.
func restoreKubeadmConfig(config, _ *unstructured.Unstructured) error {
	if _, controlPlane := config.GetLabels()[clusterv1.MachineControlPlaneLabel]; !controlPlane {
		return nil
	}
	external := []string{"spec", "clusterConfiguration", "etcd", "external"}
	endpoints, _, _ := unstructured.NestedStringSlice(config.Object, slices.Concat(external, []string{"endpoints"})...)
	if slices.Equal(endpoints, []string{pretendEtcd}) {
		removeWithEmptyParents(config.Object, external)
	}
	if _, set := config.GetAnnotations()[clusterv1.MachineCertificatesExpiryDateAnnotation]; set {
		return nil
	}
	return unstructured.SetNestedField(config.Object, certificatesExpiry, "metadata", "annotations", clusterv1.MachineCertificatesExpiryDateAnnotation)
}

// removeWithEmptyParents leaves no empty object, which Cluster API's schemas refuse.
func removeWithEmptyParents(object map[string]any, path []string) {
	if child, ok := object[path[0]].(map[string]any); ok && len(path) > 1 {
		removeWithEmptyParents(child, path[1:])
		if len(child) > 0 {
			return
		}
	}
	delete(object, path[0])
}
