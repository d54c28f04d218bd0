// Package ipam simulates Metal3's IP address manager.
package ipam

import (
	"context"
	"errors"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

// Group is the manager's API group.
const Group = "ipam.metal3.io"

const finalizer = "ipclaim." + Group

func group() schema.GroupVersion { return schema.GroupVersion{Group: Group, Version: "v1alpha1"} }

// Kind returns one of the manager's kinds.
func Kind(name string) schema.GroupVersionKind { return group().WithKind(name) }

// CRDs defines the manager's kinds.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	return simulator.CRDs(group(), "IPPool", "IPClaim", "IPAddress")
}

// Start runs the manager on a cluster until ctx ends.
func Start(ctx context.Context, cluster simulator.Cluster) error {
	return cluster.Start(ctx, func(cached client.Client) []simulator.Loop {
		m := &manager{cached: cached, live: cluster.Client}
		ofCluster, ofAddress := simulator.InNamespace(&clusterv1.Cluster{}), simulator.InNamespace(simulator.Object(Kind("IPAddress")))
		return []simulator.Loop{
			{For: simulator.Object(Kind("IPPool")), Reconcile: m.reconcilePool, Watches: []simulator.Watch{ofCluster, ofAddress}},
			{For: simulator.Object(Kind("IPClaim")), Reconcile: m.reconcileClaim, Watches: []simulator.Watch{ofCluster}},
		}
	})
}

type manager struct {
	cached, live client.Client
	allocating   sync.Mutex
}

// allocated returns a pool's IPAddress objects, by the name of their claim.
func allocated(ctx context.Context, c client.Client, namespace, pool string) (map[string]*unstructured.Unstructured, error) {
	list := simulator.List(Kind("IPAddress"))
	err := c.List(ctx, list, client.InNamespace(namespace))
	byClaim := map[string]*unstructured.Unstructured{}
	for i := range list.Items {
		if address := &list.Items[i]; simulator.Text(address, "spec", "pool", "name") == pool {
			byClaim[simulator.Text(address, "spec", "claim", "name")] = address
		}
	}
	return byClaim, err
}

func indexes(byClaim map[string]*unstructured.Unstructured) map[string]string {
	out := map[string]string{}
	for claim, address := range byClaim {
		out[claim] = simulator.Text(address, "spec", "address")
	}
	return out
}

func (m *manager) reconcilePool(ctx context.Context, own client.Object) error {
	pool := own.(*unstructured.Unstructured)
	cluster, err := simulator.Find[clusterv1.Cluster](ctx, m.cached, pool.GetNamespace(), simulator.Text(pool, "spec", "clusterName"))
	if err != nil || pool.GetDeletionTimestamp() != nil || cluster != nil && simulator.Paused(cluster, pool) {
		return err
	}
	if cluster != nil {
		if err := simulator.Adopt(ctx, m.live, pool, simulator.Owner(cluster, clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind))); err != nil {
			return err
		}
	}
	byClaim, err := allocated(ctx, m.cached, pool.GetNamespace(), pool.GetName())
	if err != nil {
		return err
	}
	change := simulator.Fields{}
	before, _, _ := unstructured.NestedStringMap(pool.Object, "status", "indexes")
	for claim := range before {
		change[claim] = nil
	}
	for claim, address := range indexes(byClaim) {
		change[claim] = address
	}
	return simulator.SetStatus(ctx, m.live, pool, simulator.Fields{"indexes": change})
}

func (m *manager) reconcileClaim(ctx context.Context, own client.Object) error {
	claim := own.(*unstructured.Unstructured)
	deleted := claim.GetDeletionTimestamp() != nil
	cluster, err := simulator.Find[clusterv1.Cluster](ctx, m.cached, claim.GetNamespace(), claim.GetLabels()[clusterv1.ClusterNameLabel])
	answered := simulator.Text(claim, "status", "address", "name") != "" || simulator.Text(claim, "status", "errorMessage") != ""
	if err != nil || cluster != nil && simulator.Paused(cluster, claim) || !deleted && answered {
		return err
	}
	m.allocating.Lock()
	defer m.allocating.Unlock()
	byClaim, err := allocated(ctx, m.live, claim.GetNamespace(), simulator.Text(claim, "spec", "pool", "name"))
	if err != nil {
		return err
	}
	address := byClaim[claim.GetName()]
	if deleted && address != nil && simulator.OwnedBy(address, claim.GetUID()) {
		if err := m.live.Delete(ctx, address); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if err := simulator.SetFinalizer(ctx, m.live, claim, finalizer, !deleted); err != nil || deleted {
		return err
	}
	if address == nil {
		address, err = m.createAddress(ctx, claim, indexes(byClaim))
		if final, refused := errors.AsType[refusal](err); refused {
			return simulator.SetStatus(ctx, m.live, claim, simulator.Fields{"errorMessage": final.Error()})
		} else if err != nil {
			return err
		}
	}
	return simulator.SetStatus(ctx, m.live, claim, simulator.Fields{"address": reference(address)})
}

func reference(object client.Object) simulator.Fields {
	return simulator.Fields{"namespace": object.GetNamespace(), "name": object.GetName()}
}

func (m *manager) createAddress(ctx context.Context, claim *unstructured.Unstructured, used map[string]string) (*unstructured.Unstructured, error) {
	object := simulator.Object(Kind("IPPool"))
	if err := simulator.Require(ctx, m.live, claim.GetNamespace(), simulator.Text(claim, "spec", "pool", "name"), object); err != nil {
		return nil, err
	}
	pool, err := ReadPool(object)
	if err != nil {
		return nil, err
	}
	ip, err := pool.allocate(claim.GetName(), used)
	if err != nil {
		return nil, err
	}
	address := simulator.Object(Kind("IPAddress"))
	address.SetNamespace(claim.GetNamespace())
	address.SetName(strings.TrimRight(pool.NamePrefix+"-"+strings.NewReplacer(".", "-", ":", "-").Replace(ip), "-"))
	address.SetLabels(claim.GetLabels())
	address.SetOwnerReferences([]metav1.OwnerReference{simulator.Owner(object, Kind("IPPool")), simulator.Owner(claim, Kind("IPClaim"))})
	address.Object["spec"] = simulator.Fields{"address": ip, "pool": reference(object), "claim": reference(claim)}
	return address, m.live.Create(ctx, address)
}
