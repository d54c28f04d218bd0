package watch

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cluster is a Cluster API cluster and its machines, as they were read.
type Cluster struct {
	Object clusterv1.Cluster
	// ControlPlane is nil until it exists.
	ControlPlane *unstructured.Unstructured
	Deployments  []clusterv1.MachineDeployment
	Sets         []clusterv1.MachineSet
	Machines     []clusterv1.Machine

	// Hosts, MetalMachines and Claims, Metal3's IPClaims, are needed only while a machine awaits its host.
	Hosts         []Host
	MetalMachines []*unstructured.Unstructured
	Claims        []unstructured.Unstructured
	// MetalData, the Metal3Data objects, are likewise.
	MetalData []*unstructured.Unstructured
	// HostsUnknown is set when they could not be read, so nothing is said of them.
	HostsUnknown bool
}

// ReadCluster reads a cluster. It returns nil only when the API server says
// that there is no such Cluster, or no such kind.
func ReadCluster(ctx context.Context, api client.Client, key client.ObjectKey) (*Cluster, error) {
	c := &Cluster{}
	err := api.Get(ctx, key, &c.Object)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read Cluster %s: %w", key, err)
	}
	if c.ControlPlane, err = Resolve(ctx, api, key.Namespace, c.Object.Spec.ControlPlaneRef); err != nil {
		return nil, err
	}
	var (
		deployments clusterv1.MachineDeploymentList
		sets        clusterv1.MachineSetList
		machines    clusterv1.MachineList
	)
	// Owners are read first, so that their machines are no older than their status.
	for _, list := range []client.ObjectList{&deployments, &sets, &machines} {
		if err := api.List(ctx, list, client.InNamespace(key.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: key.Name}); err != nil {
			return nil, fmt.Errorf("cannot read the machines of Cluster %s: %w", key, err)
		}
	}
	c.Deployments, c.Sets, c.Machines = deployments.Items, sets.Items, machines.Items
	if err := c.readMetal(ctx, api); err != nil {
		return nil, err
	}
	return c, nil
}

// Resolve reads the object of a Cluster API reference. It returns nil when
// the reference is empty or the object does not exist.
func Resolve(ctx context.Context, api client.Client, namespace string, ref clusterv1.ContractVersionedObjectReference) (*unstructured.Unstructured, error) {
	if !ref.IsDefined() {
		return nil, nil
	}
	mapping, err := api.RESTMapper().RESTMapping(ref.GroupKind())
	if err != nil {
		return nil, fmt.Errorf("cannot read %s %s/%s: %w", ref.Kind, namespace, ref.Name, err)
	}
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(mapping.GroupVersionKind)
	err = api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, o)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s %s/%s: %w", ref.Kind, namespace, ref.Name, err)
	}
	return o, nil
}

// Parts returns the machines, their owners, and last the Cluster.
func (c *Cluster) Parts() (parts []client.Object) {
	for i := range c.Machines {
		parts = append(parts, &c.Machines[i])
	}
	for i := range c.Sets {
		parts = append(parts, &c.Sets[i])
	}
	for i := range c.Deployments {
		parts = append(parts, &c.Deployments[i])
	}
	if c.ControlPlane != nil {
		parts = append(parts, c.ControlPlane)
	}
	return append(parts, &c.Object)
}

// Paused names the Cluster or the pool whose controller is told to do nothing, if there is one.
func (c *Cluster) Paused() string {
	paused := func(o metav1.Object, field *bool) bool {
		_, annotated := o.GetAnnotations()[clusterv1.PausedAnnotation]
		return annotated || ptr.Deref(field, false)
	}
	if paused(&c.Object, c.Object.Spec.Paused) {
		return "Cluster " + c.Object.Namespace + "/" + c.Object.Name
	}
	if cp := c.ControlPlane; cp != nil && paused(cp, nil) {
		return cp.GetKind() + " " + cp.GetNamespace() + "/" + cp.GetName()
	}
	for _, md := range c.Deployments {
		if paused(&md, md.Spec.Paused) {
			return "MachineDeployment " + md.Namespace + "/" + md.Name
		}
	}
	return ""
}
