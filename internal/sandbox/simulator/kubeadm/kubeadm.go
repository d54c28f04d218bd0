// Package kubeadm simulates what kubeadm and the kubelet do on a machine, for
// any infrastructure provider.
package kubeadm

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/pki"
	"coppice.dev/coppice/internal/sandbox/simulator"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// ControlPlanes runs the API servers of Clusters.
type ControlPlanes interface {
	// Boot starts a Cluster's API server, unless it runs already.
	Boot(cluster client.ObjectKey, authority pki.Pair) error
	// Client returns nil unless the Cluster's API server runs.
	Client(cluster client.ObjectKey) client.Client
}

// Machines boots and shuts down the machines that one cluster manages.
type Machines struct {
	// Manager is the cluster that holds the Cluster API objects.
	Manager       client.Client
	ControlPlanes ControlPlanes
}

// Prepare creates the Secrets that the control plane's manager expects to find,
// since it takes etcd for external. Call it before the Cluster is provisioned.
func (m Machines) Prepare(ctx context.Context, cluster *clusterv1.Cluster) error {
	authority, err := pki.NewAuthority("etcd")
	if err != nil {
		return err
	}
	pair, err := authority.Issue("kube-apiserver-etcd-client")
	if err != nil {
		return err
	}
	for purpose, pair := range map[string]pki.Pair{"etcd": authority, "apiserver-etcd-client": pair} {
		err := m.Manager.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: cluster.Namespace, Name: cluster.Name + "-" + purpose,
				Labels:          map[string]string{clusterv1.ClusterNameLabel: cluster.Name},
				OwnerReferences: []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: clusterv1.ClusterKind, Name: cluster.Name, UID: cluster.UID}},
			},
			Type: clusterv1.ClusterSecretType,
			Data: map[string][]byte{corev1.TLSCertKey: pair.Cert, corev1.TLSPrivateKeyKey: pair.Key},
		})
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// Boot registers the Node of a machine that has its bootstrap data. The
// machine that runs `kubeadm init` also starts the cluster's API server.
func (m Machines) Boot(ctx context.Context, cluster *clusterv1.Cluster, machine *clusterv1.Machine, providerID string) error {
	ref := machine.Spec.Bootstrap.ConfigRef
	if ref.Kind != "KubeadmConfig" {
		return fmt.Errorf("the sandbox cannot boot a machine from a bootstrap config of kind %q", ref.Kind)
	}
	var config bootstrapv1.KubeadmConfig
	if err := simulator.Require(ctx, m.Manager, machine.Namespace, ref.Name, &config); err != nil {
		return err
	}
	registration := config.Spec.JoinConfiguration.NodeRegistration
	_, controlPlane := machine.Labels[clusterv1.MachineControlPlaneLabel]
	if controlPlane && config.Spec.JoinConfiguration.ControlPlane == nil {
		registration = config.Spec.InitConfiguration.NodeRegistration
		if err := m.initialize(ctx, cluster, machine.Spec.Version); err != nil {
			return err
		}
	}
	target := m.ControlPlanes.Client(client.ObjectKeyFromObject(cluster))
	if target == nil {
		return simulator.Pending("the cluster has no API server to join")
	}
	if controlPlane {
		for _, pod := range staticPods(machine) {
			if err := runPod(ctx, target, pod); err != nil {
				return err
			}
		}
	}
	return client.IgnoreAlreadyExists(target.Create(ctx, node(machine, providerID, registration, controlPlane)))
}

func (m Machines) initialize(ctx context.Context, cluster *clusterv1.Cluster, version string) error {
	var authority corev1.Secret
	if err := simulator.Require(ctx, m.Manager, cluster.Namespace, cluster.Name+"-ca", &authority); err != nil {
		return err
	}
	key := client.ObjectKeyFromObject(cluster)
	if err := m.ControlPlanes.Boot(key, pki.Pair{Cert: authority.Data[corev1.TLSCertKey], Key: authority.Data[corev1.TLSPrivateKeyKey]}); err != nil {
		return err
	}
	target := m.ControlPlanes.Client(key)
	if target == nil {
		return simulator.Pending("the cluster's API server has stopped")
	}
	return client.IgnoreAlreadyExists(target.Create(ctx, ConfigMap(cluster.Name, version, cluster.Spec.ClusterNetwork)))
}

// Shutdown removes what Boot registered.
func (m Machines) Shutdown(ctx context.Context, cluster *clusterv1.Cluster, machine *clusterv1.Machine) error {
	target := m.ControlPlanes.Client(client.ObjectKeyFromObject(cluster))
	if target == nil {
		return nil
	}
	objects := []client.Object{&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: machine.Name}}}
	for _, pod := range staticPods(machine) {
		objects = append(objects, pod)
	}
	for _, object := range objects {
		if err := target.Delete(ctx, object, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// ConfigMap returns the kubeadm-config that `kubeadm init` leaves in a cluster.
func ConfigMap(name, version string, network clusterv1.ClusterNetwork) *corev1.ConfigMap {
	domain := network.ServiceDomain
	if domain == "" {
		domain = "cluster.local"
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
		Data: map[string]string{"ClusterConfiguration": fmt.Sprintf(`apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: %q
kubernetesVersion: %q
networking:
  dnsDomain: %q
  podSubnet: %q
  serviceSubnet: %q
`, name, version, domain, strings.Join(network.Pods.CIDRBlocks, ","), strings.Join(network.Services.CIDRBlocks, ","))},
	}
}

// node has no addresses, so that the API server has no kubelet to dial.
func node(machine *clusterv1.Machine, providerID string, registration bootstrapv1.NodeRegistrationOptions, controlPlane bool) *corev1.Node {
	n := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: machine.Name, Labels: map[string]string{corev1.LabelHostname: machine.Name, corev1.LabelOSStable: "linux"}},
		Spec:       corev1.NodeSpec{ProviderID: providerID},
		Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: machine.Spec.Version, OperatingSystem: "linux", OSImage: "simulated"}},
	}
	if controlPlane {
		n.Labels[controlPlaneRole] = ""
		n.Spec.Taints = []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
	}
	if registration.Taints != nil {
		n.Spec.Taints = *registration.Taints
	}
	for _, arg := range registration.KubeletExtraArgs {
		if arg.Name != "node-labels" || arg.Value == nil {
			continue
		}
		for label := range strings.SplitSeq(*arg.Value, ",") {
			if key, value, _ := strings.Cut(strings.TrimSpace(label), "="); key != "" {
				n.Labels[key] = value
			}
		}
	}
	return n
}

// staticPods are marked as mirror pods, which a drain leaves alone.
func staticPods(machine *clusterv1.Machine) []*corev1.Pod {
	if _, controlPlane := machine.Labels[clusterv1.MachineControlPlaneLabel]; !controlPlane {
		return nil
	}
	var pods []*corev1.Pod
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		pods = append(pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: metav1.NamespaceSystem, Name: component + "-" + machine.Name,
				Labels:      map[string]string{"tier": "control-plane", "component": component},
				Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "simulated"},
			},
			Spec: corev1.PodSpec{NodeName: machine.Name, Containers: []corev1.Container{{Name: component, Image: component + ":" + machine.Spec.Version}}},
		})
	}
	return pods
}

func runPod(ctx context.Context, target client.Client, pod *corev1.Pod) error {
	if err := target.Create(ctx, pod); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	patch := client.MergeFrom(pod.DeepCopy())
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return target.Status().Patch(ctx, pod, patch)
}
