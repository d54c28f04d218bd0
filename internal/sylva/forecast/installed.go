package forecast

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
)

// Every release of Cluster API that Sylva has used serves this.
const clusterAPI = "cluster.x-k8s.io/v1beta1"

// observe adds to the old side what only a cluster can tell.
func (c *comparison) observe(before *plan.Before, after []plan.Content) error {
	units, err := c.old.Units()
	if err != nil {
		return err
	}
	before.Pruned = map[string][]plan.Pruned{}
	for _, u := range units {
		if plan.FindUnit(after, u.Name) != nil || !plan.Prunes(u.Kustomization, nil) {
			continue
		}
		inventory, err := release.Inventory(u.Kustomization)
		if err != nil {
			return err
		}
		for _, o := range inventory {
			before.Pruned[u.Name] = append(before.Pruned[u.Name], plan.PrunedOf(u.Name, plan.RefOf(o)))
		}
	}
	cluster, err := c.Site.Facts(clusterAPI, "Cluster", before.Namespace, before.Name)
	if paused, _, _ := unstructured.NestedBool(cluster, "spec", "paused"); paused {
		c.note("the cluster is paused: no machine changes until that is lifted, and then all that is pending happens")
	}
	if err != nil {
		return err
	}
	return c.nameMachines(before)
}

// nameMachines gives the assumed machines the names of the live ones.
func (c *comparison) nameMachines(before *plan.Before) error {
	list, err := c.Site.Facts(clusterAPI, "Machine", before.Namespace, "")
	items, _ := list["items"].([]any)
	names := map[string][]string{}
	for _, item := range items {
		fields, _ := item.(map[string]any)
		m := unstructured.Unstructured{Object: fields}
		pool, isWorker := m.GetLabels()[clusterv1.MachineDeploymentNameLabel]
		if pool = strings.TrimPrefix(pool, before.Name+"-"); !isWorker {
			pool = rollout.ControlPlane
		}
		if m.GetLabels()[clusterv1.ClusterNameLabel] == before.Name && m.GetDeletionTimestamp() == nil {
			names[pool] = append(names[pool], m.GetName())
		}
	}
	for _, pool := range rollout.Pools(before.Objects) {
		live := slices.Sorted(slices.Values(names[pool.Name]))
		if len(live) != pool.Replicas {
			if len(items) > 0 {
				c.limitIfChanged(machineCount, "pool %s has %d machines and its values say %d: it is rolling, or was scaled by hand. The plan counts those of the values", pool.Name, len(live), pool.Replicas)
			}
			continue
		}
		for i := range before.Machines {
			if before.Machines[i].Pool == pool.Name {
				before.Machines[i].Name, live = live[0], live[1:]
			}
		}
	}
	return err
}
