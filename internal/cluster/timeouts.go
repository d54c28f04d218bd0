package cluster

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Timeouts are how long each step of a machine's removal may take before Cluster API
// skips it. Zero, the default, is no limit: a drain that is cut short can lose the
// last replica of a volume, and a Node that is left blocks its host's next machine.
type Timeouts struct {
	Drain        metav1.Duration `json:"nodeDrainTimeout" doc:"How long Cluster API drains a Node before it removes the machine anyway. By default there is no limit."`
	VolumeDetach metav1.Duration `json:"nodeVolumeDetachTimeout" doc:"How long Cluster API waits for a Node's volumes to detach. By default there is no limit."`
	NodeDeletion metav1.Duration `json:"nodeDeletionTimeout" doc:"How long Cluster API tries to delete a Node. By default there is no limit."`
}

// Deletion returns the timeouts as a Machine has them. All are written, since
// a provider would give one that is left out a limit of its own.
func (t Timeouts) Deletion() clusterv1.MachineDeletionSpec {
	seconds := func(d metav1.Duration) *int32 { return new(int32(d.Seconds())) }
	return clusterv1.MachineDeletionSpec{
		NodeDrainTimeoutSeconds:        seconds(t.Drain),
		NodeVolumeDetachTimeoutSeconds: seconds(t.VolumeDetach),
		NodeDeletionTimeoutSeconds:     seconds(t.NodeDeletion),
	}
}

func checkTimeouts(p *Pool) {
	const longest = 365 * 24 * time.Hour
	t := p.Spec.Timeouts
	for key, d := range map[string]time.Duration{
		"nodeDrainTimeout": t.Drain.Duration, "nodeVolumeDetachTimeout": t.VolumeDetach.Duration, "nodeDeletionTimeout": t.NodeDeletion.Duration,
	} {
		// Less than a second would become 0, which means for ever.
		if d != 0 && d < time.Second || d > longest {
			p.Origin(key).Rejectf("Write a duration such as 5m, or 0s for no limit.", "is out of range")
		}
	}
}
