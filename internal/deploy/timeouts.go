package deploy

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/watch"
)

// syncTimeouts gives the machines of a Canonical control plane its deletion timeouts.
// The other providers do that themselves, and this one gives them only to new machines.
func (d *delivery) syncTimeouts(ctx context.Context, c *watch.Cluster) error {
	if c.ControlPlane == nil || c.ControlPlane.GetKind() != "CK8sControlPlane" {
		return nil
	}
	for _, m := range c.Pools()[0].Members {
		synced := m.DeepCopy()
		for key, seconds := range map[string]**int32{
			"nodeDrainTimeout":        &synced.Spec.Deletion.NodeDrainTimeoutSeconds,
			"nodeVolumeDetachTimeout": &synced.Spec.Deletion.NodeVolumeDetachTimeoutSeconds,
			"nodeDeletionTimeout":     &synced.Spec.Deletion.NodeDeletionTimeoutSeconds,
		} {
			timeout, err := time.ParseDuration(cmp.Or(watch.Text(c.ControlPlane, "spec", "machineTemplate", key), "0s"))
			if err != nil {
				return fmt.Errorf("cannot read the %s of the control plane: %w", key, err)
			}
			*seconds = new(int32(timeout.Seconds()))
		}
		if equality.Semantic.DeepEqual(synced.Spec.Deletion, m.Spec.Deletion) {
			continue
		}
		if err := d.api.Patch(ctx, synced, client.MergeFrom(m.Machine)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("cannot set the timeouts of machine %s: %w", m.Name, err)
		}
	}
	return nil
}
