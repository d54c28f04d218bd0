// Package docker simulates Cluster API's Docker provider, for its Dev kinds.
//
// It keeps no state. A DevCluster is known by its Cluster's name and a
// DevMachine by its provider ID, so both are recognised after a move.
package docker

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/kubeadm"
)

const (
	clusterFinalizer = "dockercluster.infrastructure.cluster.x-k8s.io"
	machineFinalizer = "dockermachine.infrastructure.cluster.x-k8s.io"
	// deleteForMove marks an object that is deleted because it now lives elsewhere.
	deleteForMove = "clusterctl.cluster.x-k8s.io/delete-for-move"
)

func withGroup(kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2", Kind: kind}
}

// CRDs defines the provider's kinds.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	return []*apiextensionsv1.CustomResourceDefinition{
		simulator.CRD(withGroup("DevCluster")), simulator.CRD(withGroup("DevMachine")), simulator.CRD(withGroup("DevMachineTemplate")),
	}
}

// ControlPlanes runs the API servers of Clusters, and gives them their addresses.
type ControlPlanes interface {
	kubeadm.ControlPlanes
	// Reserve returns where a Cluster's API server listens, or will.
	Reserve(cluster client.ObjectKey) (netip.AddrPort, error)
	// Remove stops a Cluster's API server and forgets its address.
	Remove(cluster client.ObjectKey)
}

// Start runs the provider on a cluster until ctx ends.
func Start(ctx context.Context, cluster simulator.Cluster, planes ControlPlanes) error {
	return cluster.Start(ctx, func(cached client.Client) []simulator.Loop {
		p := &provider{client: cached, planes: planes, machines: kubeadm.Machines{Manager: cluster.Client, ControlPlanes: planes}}
		ofCluster := simulator.Watch{Kind: &clusterv1.Cluster{}, Wakes: func(cluster, own client.Object) bool {
			return cluster.GetNamespace() == own.GetNamespace()
		}}
		ofMachine := simulator.Watch{Kind: &clusterv1.Machine{}, Wakes: func(machine, own client.Object) bool {
			return machine.GetNamespace() == own.GetNamespace() && machine.GetName() == ownerName(own, "Machine")
		}}
		return []simulator.Loop{
			{For: simulator.Object(withGroup("DevCluster")), Reconcile: p.reconcileCluster, Watches: []simulator.Watch{ofCluster}},
			{For: simulator.Object(withGroup("DevMachine")), Reconcile: p.reconcileMachine, Watches: []simulator.Watch{ofCluster, ofMachine}},
		}
	})
}

type provider struct {
	client   client.Client
	planes   ControlPlanes
	machines kubeadm.Machines
}

// lifecycle is what differs between the provider's kinds.
type lifecycle struct {
	finalizer string
	// cluster is nil while the object has no owner, or its owner is gone.
	cluster *clusterv1.Cluster
	// provision reports whether the object could be provisioned yet.
	provision func() (bool, error)
	remove    func() error
}

func (p *provider) reconcile(ctx context.Context, object *unstructured.Unstructured, l lifecycle) error {
	_, moved := object.GetAnnotations()[deleteForMove]
	_, paused := object.GetAnnotations()[clusterv1.PausedAnnotation]
	deleted := object.GetDeletionTimestamp() != nil
	switch {
	case deleted && (moved || l.cluster == nil):
		return simulator.SetFinalizer(ctx, p.client, object, l.finalizer, false)
	case l.cluster == nil || paused || ptr.Deref(l.cluster.Spec.Paused, false):
		return nil
	case deleted:
		if err := l.remove(); err != nil {
			return err
		}
		return simulator.SetFinalizer(ctx, p.client, object, l.finalizer, false)
	case simulator.IsReady(object):
		return nil
	}
	if err := simulator.SetFinalizer(ctx, p.client, object, l.finalizer, true); err != nil {
		return err
	}
	provisioned, outcome := l.provision()
	if outcome != nil {
		return simulator.Report(ctx, p.client, object, outcome, "", nil)
	} else if !provisioned {
		return nil
	}
	return simulator.Report(ctx, p.client, object, nil, "", map[string]any{"initialization": map[string]any{"provisioned": true}})
}

func (p *provider) reconcileCluster(ctx context.Context, own client.Object) error {
	object := own.(*unstructured.Unstructured)
	cluster, err := find[clusterv1.Cluster](ctx, p.client, object.GetNamespace(), ownerName(object, clusterv1.ClusterKind))
	if err != nil {
		return err
	}
	return p.reconcile(ctx, object, lifecycle{
		finalizer: clusterFinalizer,
		cluster:   cluster,
		provision: func() (bool, error) {
			address, err := p.planes.Reserve(client.ObjectKeyFromObject(cluster))
			if err != nil {
				return false, err
			}
			if own := cluster.Spec.ControlPlaneEndpoint; own.IsValid() && own.String() != address.String() {
				return false, errors.New("remove the Cluster's spec.controlPlaneEndpoint: the sandbox cannot listen there")
			}
			if err := p.machines.Prepare(ctx, cluster); err != nil {
				return false, err
			}
			return true, p.patchSpec(ctx, object, `{"controlPlaneEndpoint":{"host":%q,"port":%d}}`, address.Addr(), address.Port())
		},
		remove: func() error {
			p.planes.Remove(client.ObjectKeyFromObject(cluster))
			return nil
		},
	})
}

func (p *provider) reconcileMachine(ctx context.Context, own client.Object) error {
	object := own.(*unstructured.Unstructured)
	machine, err := find[clusterv1.Machine](ctx, p.client, object.GetNamespace(), ownerName(object, "Machine"))
	if err != nil {
		return err
	}
	var cluster *clusterv1.Cluster
	if machine != nil {
		if cluster, err = find[clusterv1.Cluster](ctx, p.client, machine.Namespace, machine.Spec.ClusterName); err != nil {
			return err
		}
	}
	return p.reconcile(ctx, object, lifecycle{
		finalizer: machineFinalizer,
		cluster:   cluster,
		provision: func() (bool, error) {
			if id, _, _ := unstructured.NestedString(object.Object, "spec", "providerID"); id != "" {
				return true, nil
			}
			if !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false) || machine.Spec.Bootstrap.DataSecretName == nil {
				return false, nil
			}
			id := "docker:////" + machine.Name
			if err := p.machines.Boot(ctx, cluster, machine, id); err != nil {
				return false, err
			}
			return true, p.patchSpec(ctx, object, `{"providerID":%q}`, id)
		},
		remove: func() error { return p.machines.Shutdown(ctx, cluster, machine) },
	})
}

func (p *provider) patchSpec(ctx context.Context, object client.Object, format string, args ...any) error {
	return p.client.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":`+format+`}`, args...)))
}

func ownerName(object client.Object, kind string) string {
	for _, owner := range object.GetOwnerReferences() {
		if owner.Kind == kind {
			return owner.Name
		}
	}
	return ""
}

// find returns nil for an object that does not exist.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Client, namespace, name string) (P, error) {
	object := P(new(T))
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}
