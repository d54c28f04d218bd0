package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch"
)

// cluster adds the machines, and the Cluster API objects that the release does not have.
func (rd *reader) cluster(ctx context.Context, before *plan.Before) error {
	c, err := watch.ReadCluster(ctx, rd.api, client.ObjectKey{Namespace: before.Namespace, Name: before.Name})
	if err != nil || c == nil {
		return err
	}
	if paused := c.Paused(); paused != "" {
		before.Holds = append(before.Holds, paused+" is paused")
	}
	typed := map[client.Object]string{&c.Object: clusterv1.ClusterKind}
	for i := range c.Deployments {
		typed[&c.Deployments[i]] = "MachineDeployment"
	}
	var others []*unstructured.Unstructured
	for o, kind := range typed {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
		if err != nil {
			return err
		}
		other := &unstructured.Unstructured{Object: fields}
		other.SetGroupVersionKind(clusterv1.GroupVersion.WithKind(kind))
		if kind != clusterv1.ClusterKind && o.GetLabels()[release.PoolLabel] == "" {
			before.Notes = append(before.Notes, fmt.Sprintf("the MachineDeployment %s is not coppice's, and is left alone", o.GetName()))
		} else {
			others = append(others, other)
		}
	}
	if c.ControlPlane != nil {
		others = append(others, c.ControlPlane)
	}
	hosts, err := kube.Hosts(ctx, rd.api, before.Namespace)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		if release.AppliedBy(host, release.ClusterUnit) {
			others = append(others, host)
		} else if !slices.ContainsFunc(before.Objects, func(o *unstructured.Unstructured) bool { return o.GetUID() == host.GetUID() }) {
			before.ForeignHosts = append(before.ForeignHosts, host)
		}
	}
	known := plan.Refs([]plan.Content{{Objects: before.Objects}})
	others = slices.DeleteFunc(others, func(o *unstructured.Unstructured) bool { return known[plan.RefOf(o)] })
	slices.SortFunc(others, func(a, b *unstructured.Unstructured) int {
		return cmp.Compare(plan.RefOf(a).String(), plan.RefOf(b).String())
	})
	slices.Sort(before.Notes)
	before.Objects = slices.Concat(before.Objects, others)
	if i := slices.IndexFunc(before.Units, func(u plan.Content) bool { return u.Name == release.ClusterUnit }); i >= 0 {
		before.Units[i].Objects = before.Objects
	}
	if before.Machines, err = machines(ctx, rd.api, c); err != nil {
		return err
	}
	if err := rd.oldTemplates(ctx, before); err != nil {
		return err
	}
	before.ReadNodes = rd.nodesOf(ctx, c)
	return readHolds(ctx, rd.api, c, before)
}

// Machines returns a cluster's machines.
func Machines(ctx context.Context, api client.Client, cluster client.ObjectKey) ([]rollout.Machine, error) {
	c, err := watch.ReadCluster(ctx, api, cluster)
	if err != nil || c == nil {
		return nil, err
	}
	return machines(ctx, api, c)
}

func machines(ctx context.Context, api client.Client, c *watch.Cluster) ([]rollout.Machine, error) {
	pools := map[string]string{}
	for _, md := range c.Deployments {
		pools[md.Name] = watch.PoolName(&md)
	}
	var list []rollout.Machine
	for i := range c.Machines {
		m := &c.Machines[i]
		if _, controlPlane := m.Labels[clusterv1.MachineControlPlaneLabel]; controlPlane {
			infrastructure, err := watch.Resolve(ctx, api, m.Namespace, m.Spec.InfrastructureRef)
			if err != nil {
				return nil, err
			}
			config, err := watch.Resolve(ctx, api, m.Namespace, m.Spec.Bootstrap.ConfigRef)
			if err != nil {
				return nil, err
			}
			list = append(list, rollout.ControlPlaneMachineOf(m, infrastructure, config))
			continue
		}
		// Its set may have been made after the sets were listed.
		set := &clusterv1.MachineSet{}
		if j := slices.IndexFunc(c.Sets, func(s clusterv1.MachineSet) bool { return metav1.IsControlledBy(m, &s) }); j >= 0 {
			set = &c.Sets[j]
		} else if owner := metav1.GetControllerOf(m); owner != nil && owner.Kind == "MachineSet" {
			if err := api.Get(ctx, client.ObjectKey{Namespace: m.Namespace, Name: owner.Name}, set); client.IgnoreNotFound(err) != nil {
				return nil, fmt.Errorf("cannot read the MachineSet of machine %s: %w", m.Name, err)
			}
		}
		list = append(list, rollout.WorkerOf(pools[m.Labels[clusterv1.MachineDeploymentNameLabel]], m, set))
	}
	return list, nil
}
