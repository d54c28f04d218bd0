//go:build ignore

package main

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/core/reconcilers/cluster"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinehealthcheck"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	"sigs.k8s.io/cluster-api/core/setup"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/util/index"
)

func core(scheme *runtime.Scheme) component {
	const name = "cluster-api-controller-manager"
	return component{
		cache:        setup.ManagerCacheOptions(scheme, name, "", syncPeriod),
		client:       setup.ManagerClientOptions(),
		remoteCache:  setup.ClusterCacheCacheOptions(),
		remoteClient: setup.ClusterCacheClientOptions(name, qps, burst),
		setup:        setupCore,
	}
}

func setupCore(ctx context.Context, m manager) error {
	if err := index.AddDefaultIndexes(ctx, m.Manager); err != nil {
		return err
	}
	cached, live := m.GetClient(), m.GetAPIReader()
	return m.add(ctx,
		[]reconciler{
			&cluster.Reconciler{Client: cached, APIReader: live, ClusterCache: m.clusters, RemoteConnectionGracePeriod: connectionGracePeriod},
			&machine.Reconciler{Client: cached, APIReader: live, ClusterCache: m.clusters, RemoteConditionsGracePeriod: conditionsGracePeriod},
			&machineset.Reconciler{Client: m.counting(), APIReader: live, ClusterCache: m.clusters, PreflightChecks: sets.New(clusterv1.MachineSetPreflightCheckAll)},
			&machinedeployment.Reconciler{Client: m.counting(), APIReader: live},
			&machinehealthcheck.Reconciler{Client: cached, ClusterCache: m.clusters},
		},
		&admission.Cluster{Client: cached, ClusterCacheReader: m.clusters},
		&admission.ClusterClass{Client: cached},
		&admission.ClusterResourceSet{},
		&admission.ClusterResourceSetBinding{},
		&admission.ExtensionConfig{},
		&admission.IPAddress{Client: live},
		&admission.IPAddressClaim{},
		&admission.Machine{},
		&admission.MachineDeployment{},
		&admission.MachineDrainRule{},
		&admission.MachineHealthCheck{},
		&admission.MachinePool{},
		&admission.MachineSet{},
	)
}
