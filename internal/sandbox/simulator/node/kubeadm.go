package node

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

const kubeadmConfig = "KubeadmConfig"

// Prepare creates the Secrets that kubeadm's manager expects to find,
// since it takes etcd for external. Call it before the Cluster is provisioned.
func (m Machines) Prepare(ctx context.Context, cluster *clusterv1.Cluster) error {
	if cluster.Spec.ControlPlaneRef.Kind != "KubeadmControlPlane" {
		return nil
	}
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

func (m Machines) kubeadmSetup(ctx context.Context, machine *clusterv1.Machine) (Setup, error) {
	var config bootstrapv1.KubeadmConfig
	if err := simulator.Require(ctx, m.Manager, machine.Namespace, machine.Spec.Bootstrap.ConfigRef.Name, &config); err != nil {
		return Setup{}, err
	}
	setup := Setup{First: IsControlPlane(machine) && config.Spec.JoinConfiguration.ControlPlane == nil, Commands: config.Spec.PreKubeadmCommands}
	registration := config.Spec.JoinConfiguration.NodeRegistration
	if setup.First {
		registration = config.Spec.InitConfiguration.NodeRegistration
	}
	if registration.Taints != nil {
		setup.Taints = *registration.Taints
	} else if IsControlPlane(machine) {
		setup.Taints = []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
	}
	for _, arg := range registration.KubeletExtraArgs {
		if arg.Value != nil {
			setup.AddKubeletArgument(arg.Name, *arg.Value)
		}
	}
	return setup, nil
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

// staticPods are marked as mirror pods, which a drain leaves alone.
func staticPods(machine *clusterv1.Machine) []*corev1.Pod {
	if !IsControlPlane(machine) || machine.Spec.Bootstrap.ConfigRef.Kind != kubeadmConfig {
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
