package render_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/rollout"
)

// timeouts returns a pool's limits on the drain, the detach and the Node's deletion, in seconds.
func timeouts(pool *unstructured.Unstructured) string {
	var seconds []string
	for _, key := range []string{"nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout"} {
		value := field(pool, "spec", "machineTemplate", "spec", "deletion", key+"Seconds")
		switch pool.GetKind() {
		case "MachineDeployment":
			value = field(pool, "spec", "template", "spec", "deletion", key+"Seconds")
		case "CK8sControlPlane":
			value = must(time.ParseDuration(fmt.Sprint(field(pool, "spec", "machineTemplate", key)))).Seconds()
		}
		seconds = append(seconds, fmt.Sprint(value))
	}
	return strings.Join(seconds, " ")
}

func TestRemovingAMachineNeverGivesUpByDefault(t *testing.T) {
	eachCombination(t, func(t *testing.T, infra, bootstrap string) {
		for _, pool := range rollout.Pools(clusterObjects(management(t, infra, bootstrap, "cluster: {nodeDeletionTimeout: null}").Release)) {
			equal(t, pool.Name, timeouts(pool.Owner), "0 0 0")
		}
	})
}

func TestTimeoutsAreSetForEachPoolAndReplaceNothing(t *testing.T) {
	const limits = `cluster:
  nodeDrainTimeout: 1h
  control_plane: {nodeVolumeDetachTimeout: 2m}
  machine_deployment_default: {nodeDeletionTimeout: 30s}
  machine_deployments: {md0: {nodeDrainTimeout: 0s}}`
	eachCombination(t, func(t *testing.T, infra, bootstrap string) {
		before := rollout.Pools(clusterObjects(management(t, infra, bootstrap, "").Release))
		after := rollout.Pools(clusterObjects(management(t, infra, bootstrap, limits).Release))
		for name, want := range map[string]string{"control-plane": "3600 120 300", "md0": "0 0 30"} {
			pool := rollout.Find(after, name)
			equal(t, name, timeouts(pool.Owner), want)
			outdated := must(pool.Outdated(rollout.Find(before, name).Assumed()[0], time.Time{}))
			equal(t, "what outdates the machines of "+name, strings.Join(outdated, ", "), "")
		}
	})
	_, _, err := try(t, "capd", "cabpr", "cluster: {control_plane: {nodeDrainTimeout: -1m}}")
	contains(t, fmt.Sprint(err), "cluster.control_plane.nodeDrainTimeout is out of range")
}
