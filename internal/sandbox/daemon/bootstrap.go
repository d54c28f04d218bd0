package daemon

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/control"
	"coppice.dev/coppice/internal/sandbox/pki"
	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/node"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
)

// The subnets that Sylva gives kind.
const kindPods, kindServices = "100.100.0.0/16", "100.96.0.0/16"

// bootstrapKey has no namespace, so it is no Cluster's.
func bootstrapKey() client.ObjectKey { return client.ObjectKey{Name: control.BootstrapCluster} }

func (d *daemon) findBootstrap() string {
	d.bootstrapTurn.Lock()
	defer d.bootstrapTurn.Unlock()
	return d.cluster(bootstrapKey()).kubeconfig()
}

func (d *daemon) deleteBootstrap() {
	d.bootstrapTurn.Lock()
	defer d.bootstrapTurn.Unlock()
	d.remove(bootstrapKey())
}

func (d *daemon) createBootstrap() (string, error) {
	d.bootstrapTurn.Lock()
	defer d.bootstrapTurn.Unlock()
	c, err := d.reserve(bootstrapKey(), clusterv1.APIEndpoint{})
	if err == nil && c.client() == nil {
		err = d.bootLikeKind(c)
	}
	if err != nil {
		d.remove(bootstrapKey())
		return "", fmt.Errorf("creating the bootstrap cluster: %w", err)
	}
	return c.kubeconfig(), nil
}

// bootLikeKind gives a cluster one untainted Node, a CNI and kubeadm's record of itself.
func (d *daemon) bootLikeKind(c *cluster) error {
	authority, err := pki.NewAuthority("kubernetes")
	if err != nil {
		return err
	}
	if err := d.boot(c, authority); err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfig(c.api.Load().Config)
	if err != nil {
		return err
	}
	version, err := server.ServerVersion()
	if err != nil {
		return err
	}
	return simulator.Apply(c.life, c.client(),
		pods.NetworkPlugin(metav1.NamespaceSystem, "kindnet"),
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-control-plane", Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}}},
		node.ConfigMap(control.BootstrapCluster, version.GitVersion, clusterv1.ClusterNetwork{
			Pods:     clusterv1.NetworkRanges{CIDRBlocks: []string{kindPods}},
			Services: clusterv1.NetworkRanges{CIDRBlocks: []string{kindServices}},
		}),
	)
}
