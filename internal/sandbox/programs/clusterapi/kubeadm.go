//go:build ignore

package main

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/reconcilers/kubeadmconfig"
	bootstrapsetup "sigs.k8s.io/cluster-api/bootstrap/kubeadm/setup"
	bootstrapadmission "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/admission"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/reconcilers/kubeadmcontrolplane"
	controlplanesetup "sigs.k8s.io/cluster-api/controlplane/kubeadm/setup"
	controlplaneadmission "sigs.k8s.io/cluster-api/controlplane/kubeadm/webhooks/admission"
)

func kubeadmBootstrap(scheme *runtime.Scheme) component {
	const name = "cluster-api-kubeadm-bootstrap-manager"
	return component{
		cache:        bootstrapsetup.ManagerCacheOptions(scheme, name, "", syncPeriod),
		client:       bootstrapsetup.ManagerClientOptions(),
		remoteCache:  bootstrapsetup.ClusterCacheCacheOptions(),
		remoteClient: bootstrapsetup.ClusterCacheClientOptions(name, qps, burst),
		setup: func(ctx context.Context, m manager) error {
			return m.add(ctx,
				[]reconciler{&kubeadmconfig.Reconciler{
					Client: m.GetClient(), SecretCachingClient: m.secrets, APIReader: m.GetAPIReader(),
					ClusterCache: m.clusters, TokenTTL: kubeadmconfig.DefaultTokenTTL,
				}},
				&bootstrapadmission.KubeadmConfig{},
				&bootstrapadmission.KubeadmConfigTemplate{},
			)
		},
	}
}

func kubeadmControlPlane(scheme *runtime.Scheme) component {
	const name = "cluster-api-kubeadm-control-plane-manager"
	cache := controlplanesetup.ManagerCacheOptions(scheme, name, "", syncPeriod)
	cache.DefaultTransform = withExternalEtcd
	return component{
		cache:        cache,
		client:       controlplanesetup.ManagerClientOptions(),
		remoteCache:  controlplanesetup.ClusterCacheCacheOptions(),
		remoteClient: controlplanesetup.ClusterCacheClientOptions(name, qps, burst),
		setup: func(ctx context.Context, m manager) error {
			return m.add(ctx,
				[]reconciler{&kubeadmcontrolplane.Reconciler{
					Client: m.counting(), SecretCachingClient: m.secrets, APIReader: m.GetAPIReader(),
					ClusterCache: m.clusters, RemoteConditionsGracePeriod: conditionsGracePeriod,
					EtcdDialTimeout: time.Second, EtcdCallTimeout: time.Second,
				}},
				&controlplaneadmission.KubeadmControlPlane{},
				&controlplaneadmission.KubeadmControlPlaneTemplate{},
				&controlplaneadmission.ScaleValidator{Client: m.GetAPIReader()},
			)
		},
	}
}

// withExternalEtcd makes the control plane's reconciler believe that etcd is
// external, since a simulated machine has no member to inspect. Only its cache
// is changed, and etcd.local stays beside the addition, so it compares and
// rolls machines as it would in reality. The sandbox's admission takes the
// addition out of the KubeadmConfigs that it writes, by its endpoint.
func withExternalEtcd(object any) (any, error) {
	var etcd *bootstrapv1.Etcd
	switch o := object.(type) {
	case *controlplanev1.KubeadmControlPlane:
		etcd = &o.Spec.KubeadmConfigSpec.ClusterConfiguration.Etcd
	case *bootstrapv1.KubeadmConfig:
		etcd = &o.Spec.ClusterConfiguration.Etcd
	}
	if etcd != nil && !etcd.External.IsDefined() {
		etcd.External = bootstrapv1.ExternalEtcd{
			Endpoints: []string{"https://etcd.sandbox.invalid"},
			CAFile:    "/etc/kubernetes/pki/etcd/ca.crt",
			CertFile:  "/etc/kubernetes/pki/apiserver-etcd-client.crt",
			KeyFile:   "/etc/kubernetes/pki/apiserver-etcd-client.key",
		}
	}
	return object, nil
}
