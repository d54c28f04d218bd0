package watch

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// MetalDataKind is the object in which Metal3 writes a machine's network settings, or why it cannot.
var MetalDataKind = schema.GroupVersionKind{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2", Kind: "Metal3Data"}

// dataError returns the error of a machine's Metal3Data. No condition of the machine repeats it.
func (c *Cluster) dataError(m *clusterv1.Machine) string {
	for _, data := range c.MetalData {
		// The claim has the name of the Metal3Machine.
		if Text(data, "spec", "claim", "name") == m.Spec.InfrastructureRef.Name && data.GetDeletionTimestamp() == nil {
			return Text(data, "status", "errorMessage")
		}
	}
	return ""
}
