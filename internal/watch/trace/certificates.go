package trace

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/rollout"
)

// Certificates returns when the certificates of a cluster's control plane end, or nil.
func Certificates(objects Objects, cluster Ref) *rollout.Expiry {
	all, _ := objects.List(machine, cluster.Namespace) // a trace of the cluster reports what cannot be read
	var machines []*clusterv1.Machine
	for _, o := range all {
		if o.clusterName == cluster.Name {
			machines = append(machines, o.machine)
		}
	}
	return rollout.FirstExpiry(machines)
}
