// Package infra is Cluster API's contract for an infrastructure provider. A
// simulated provider adds what it takes to get a machine.
//
// It keeps no state. A cluster is known by its Cluster's name and a machine by
// its provider ID, so both are recognised after a move.
package infra

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/node"
)

// Group is the API group of infrastructure providers.
const Group = "infrastructure.cluster.x-k8s.io"

// ControlPlanes runs the API servers of Clusters, and gives them their addresses.
type ControlPlanes interface {
	node.ControlPlanes
	// Reserve returns where a Cluster's API server listens, or will. endpoint is
	// where its objects say that it does, if they say. It is never contacted.
	Reserve(cluster client.ObjectKey, endpoint clusterv1.APIEndpoint) (netip.AddrPort, error)
	// Remove stops a Cluster's API server and forgets its address.
	Remove(cluster client.ObjectKey)
}

// Machine is a provider's machine, with its owners.
type Machine struct {
	*unstructured.Unstructured
	Owner   *clusterv1.Machine
	Cluster *clusterv1.Cluster
}

// Site is what a provider has prepared for a cluster.
type Site struct {
	// Endpoint is empty if the provider is free to choose one.
	Endpoint clusterv1.APIEndpoint
	// Status holds the provider's own fields.
	Status simulator.Fields
}

// Provider is what differs between infrastructure providers.
type Provider struct {
	ClusterKind, MachineKind           schema.GroupVersionKind
	ClusterFinalizer, MachineFinalizer string
	// Legacy selects the v1beta1 contract.
	Legacy bool
	// Taints are on every new Node.
	Taints []string

	// Prepare checks the provider's cluster object.
	Prepare func(context.Context, *unstructured.Unstructured) (Site, error)
	// Provision returns the provider ID of a machine that is ready to boot.
	Provision func(context.Context, Machine) (string, error)
	// Release, if set, gives back what Provision took.
	Release func(context.Context, Machine) error
	// Observe, if set, sees every change to a machine or its owners, even under a pause.
	Observe func(context.Context, Machine) error
}

// Start runs the provider on a cluster until ctx ends.
func (p Provider) Start(ctx context.Context, cluster simulator.Cluster, planes ControlPlanes) error {
	return cluster.Start(ctx, func(cached client.Client) []simulator.Loop {
		c := &controller{Provider: p, client: cached, planes: planes, nodes: node.Machines{Manager: cluster.Client, ControlPlanes: planes, Taints: p.Taints}}
		ofCluster := simulator.InNamespace(&clusterv1.Cluster{})
		return []simulator.Loop{
			{For: simulator.Object(p.ClusterKind), Reconcile: c.reconcileCluster, Watches: []simulator.Watch{ofCluster}},
			{For: simulator.Object(p.MachineKind), Reconcile: c.reconcileMachine, Watches: []simulator.Watch{ofCluster, simulator.OwnerMachine()}},
		}
	})
}

type controller struct {
	Provider
	client client.Client
	planes ControlPlanes
	nodes  node.Machines
}

// lifecycle is what differs between a provider's kinds.
type lifecycle struct {
	finalizer string
	// cluster is nil while the object has no owner, or its owner is gone.
	cluster *clusterv1.Cluster
	// provision returns further fields of the status.
	provision func() (simulator.Fields, error)
	remove    func() error
}

// errEarly stands for a wait that a change to the Machine or the Cluster ends.
var errEarly = errors.New("waiting for the cluster's infrastructure and the bootstrap data")

func (c *controller) reconcile(ctx context.Context, object *unstructured.Unstructured, l lifecycle) error {
	deleted := object.GetDeletionTimestamp() != nil
	switch {
	case deleted && (simulator.Annotated(object, simulator.MovedAnnotation) || l.cluster == nil):
		return simulator.SetFinalizer(ctx, c.client, object, l.finalizer, false)
	case l.cluster == nil || simulator.Paused(l.cluster, object):
		return nil
	case deleted:
		if err := l.remove(); err != nil {
			return err
		}
		return simulator.SetFinalizer(ctx, c.client, object, l.finalizer, false)
	}
	if err := simulator.SetFinalizer(ctx, c.client, object, l.finalizer, true); err != nil {
		return err
	}
	fields, outcome := l.provision()
	if errors.Is(outcome, errEarly) {
		return nil
	} else if apierrors.IsConflict(outcome) {
		return outcome
	}
	status, generation := simulator.Fields{}, object.GetGeneration()
	maps.Copy(status, fields)
	if c.Legacy {
		status["ready"], generation = outcome == nil, 0
	}
	if outcome == nil {
		status["initialization"] = simulator.Fields{"provisioned": true}
	}
	status["conditions"] = simulator.Conditions(object, generation, simulator.Outcome(clusterv1.ReadyCondition, outcome))
	return cmp.Or(simulator.SetStatus(ctx, c.client, object, status), outcome)
}

func (c *controller) reconcileCluster(ctx context.Context, own client.Object) error {
	object := own.(*unstructured.Unstructured)
	cluster, err := simulator.Find[clusterv1.Cluster](ctx, c.client, object.GetNamespace(), simulator.OwnerName(object, clusterv1.ClusterKind))
	if err != nil {
		return err
	}
	return c.reconcile(ctx, object, lifecycle{
		finalizer: c.ClusterFinalizer,
		cluster:   cluster,
		provision: func() (simulator.Fields, error) { return c.provisionCluster(ctx, cluster, object) },
		remove: func() error {
			c.planes.Remove(client.ObjectKeyFromObject(cluster))
			return nil
		},
	})
}

func (c *controller) provisionCluster(ctx context.Context, cluster *clusterv1.Cluster, object *unstructured.Unstructured) (simulator.Fields, error) {
	site, err := c.Prepare(ctx, object)
	if err != nil {
		return nil, err
	}
	address, err := c.planes.Reserve(client.ObjectKeyFromObject(cluster), site.Endpoint)
	if err != nil {
		return nil, err
	}
	if !site.Endpoint.IsValid() {
		site.Endpoint = clusterv1.APIEndpoint{Host: address.Addr().String(), Port: int32(address.Port())}
	}
	if own := cluster.Spec.ControlPlaneEndpoint; own.IsValid() && own != site.Endpoint {
		return nil, simulator.Pendingf("nothing answers at the Cluster's spec.controlPlaneEndpoint, %s: its %s provides %s", own, object.GetKind(), site.Endpoint)
	}
	if !simulator.Holds(object, clusterv1.ReadyCondition) {
		if err := c.nodes.Prepare(ctx, cluster); err != nil {
			return nil, err
		}
	}
	return site.Status, simulator.Set(ctx, c.client, object, simulator.Fields{"spec": simulator.Fields{"controlPlaneEndpoint": site.Endpoint}})
}

func (c *controller) reconcileMachine(ctx context.Context, own client.Object) (err error) {
	m := Machine{Unstructured: own.(*unstructured.Unstructured)}
	if m.Owner, m.Cluster, err = simulator.MachineOf(ctx, c.client, own); err != nil {
		return err
	}
	if c.Observe != nil && m.Cluster != nil && !simulator.Annotated(m, simulator.MovedAnnotation) {
		if err := c.Observe(ctx, m); err != nil {
			return err
		}
	}
	return c.reconcile(ctx, m.Unstructured, lifecycle{
		finalizer: c.MachineFinalizer,
		cluster:   m.Cluster,
		provision: func() (simulator.Fields, error) { return nil, c.provisionMachine(ctx, m) },
		remove: func() error {
			if err := c.nodes.Shutdown(ctx, m.Cluster, m.Owner); err != nil || c.Release == nil {
				return err
			}
			return c.Release(ctx, m)
		},
	})
}

func (c *controller) provisionMachine(ctx context.Context, m Machine) error {
	if simulator.Text(m.Unstructured, "spec", "providerID") != "" {
		return nil
	}
	if !ptr.Deref(m.Cluster.Status.Initialization.InfrastructureProvisioned, false) || m.Owner.Spec.Bootstrap.DataSecretName == nil {
		return errEarly
	}
	id, err := c.Provision(ctx, m)
	if err != nil {
		return err
	}
	if err := c.nodes.Boot(ctx, m.Cluster, m.Owner, id); err != nil {
		return err
	}
	return simulator.Set(ctx, c.client, m.Unstructured, simulator.Fields{"spec": simulator.Fields{"providerID": id}})
}
