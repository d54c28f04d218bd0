package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch"
)

// joinTime is how long a machine that runs may take from joining etcd to having a Node, counted from its start.
const joinTime = 10 * time.Minute

// brokenMachines returns the control plane's machines that the plan names, and saw broken.
func (a Approval) brokenMachines() (broken []types.UID) {
	for _, pool := range a.Pools {
		for _, m := range a.Machines {
			if pool.Name == rollout.ControlPlane && slices.Contains(pool.Machines, m.Name) && m.Object != nil && rollout.Trouble(m.Object) != "" {
				broken = append(broken, m.Object.UID)
			}
		}
	}
	return broken
}

// removeBroken takes one step towards removing the broken machines that the plan lets go, since
// their control plane would wait for them without limit. It says what keeps it from that, or returns "".
// The control plane must have its new spec, or the successor would be made from the old one.
func (d *delivery) removeBroken(ctx context.Context, c *watch.Cluster) (obstacle string, err error) {
	planned := d.approval.brokenMachines()
	if len(planned) == 0 || c.ControlPlane == nil {
		return "", nil
	}
	var machines []*clusterv1.Machine
	for _, m := range c.Pools()[0].Members {
		if m.DeletionTimestamp != nil {
			// One member leaves at a time.
			return "", nil
		}
		machines = append(machines, m.Machine)
	}
	pool := rollout.Pools([]*unstructured.Unstructured{c.ControlPlane})[0]
	for _, m := range machines {
		trouble := rollout.Trouble(m)
		if trouble == "" || !slices.Contains(planned, m.UID) {
			continue
		}
		way, refusal := pool.WayOut(m, machines, c.ControlPlane)
		if refusal == nil {
			refusal = d.mayBeAMember(c, m, machines)
		}
		if refusal == nil {
			return "", d.takeOut(ctx, m, way, trouble)
		}
		obstacle = fmt.Sprintf("machine %s %s, and cannot be removed: %v", m.Name, trouble, refusal)
	}
	return obstacle, nil
}

// mayBeAMember returns an error if a machine without a Node may have joined etcd all the same, and etcd could not do without it.
// Only kubeadm's controller finds such a member and takes it out.
func (d *delivery) mayBeAMember(c *watch.Cluster, m *clusterv1.Machine, machines []*clusterv1.Machine) error {
	members, healthy := rollout.Quorum(m, machines)
	started, runs := c.Started(m)
	switch {
	case m.Status.NodeRef.IsDefined():
	case members == 0 && (d.release.Context == release.Management || ptr.Deref(c.Object.Status.Initialization.ControlPlaneInitialized, false)):
		return errors.New("it holds the only copy of etcd")
	case members == 0, 2*healthy > members+1, c.ControlPlane.GetKind() == "KubeadmControlPlane":
	case runs && time.Since(started) < joinTime:
		return fmt.Errorf("until %s it may be joining etcd, which would lose its quorum", started.Add(joinTime).Local().Format(time.TimeOnly))
	}
	return nil
}

func (d *delivery) takeOut(ctx context.Context, m *clusterv1.Machine, way rollout.Way, trouble string) (err error) {
	switch {
	case way == rollout.Deleted:
		err = d.giver.DeleteAlone(ctx, m)
	case metav1.HasAnnotation(m.ObjectMeta, clusterv1.DeleteMachineAnnotation):
		return nil
	default:
		err = kube.Patch(ctx, d.api, m, kube.Fields{"metadata": kube.Fields{"annotations": kube.Fields{clusterv1.DeleteMachineAnnotation: "broken"}}})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot remove machine %s: %w", m.Name, err)
	}
	d.progress.Note("removing machine %s first, as it %s", m.Name, trouble)
	return nil
}
