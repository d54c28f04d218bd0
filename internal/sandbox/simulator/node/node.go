// Package node simulates what happens on a machine once it has its bootstrap
// data, for any pair of providers: it starts the cluster, or joins it.
package node

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/pki"
	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// SetupKey is where a simulated provider's bootstrap Secret holds a Setup, as JSON.
const SetupKey = "simulated-setup"

// Setup is what a machine's bootstrap data does, as far as the cluster can tell.
type Setup struct {
	// First is set on the machine that starts the cluster.
	First bool
	// Network names the CNI that the first machine installs, if it installs one.
	Network             string
	Labels, Annotations map[string]string
	Taints              []corev1.Taint
	// Commands are those that run before Kubernetes is installed.
	Commands []string
}

// exits is the one command that the sandbox understands. cloud-init runs all of them as one script, which it ends.
var exits = regexp.MustCompile(`^exit( [0-9]+)?$`)

// AddKubeletArgument takes in the flags that show on a Node.
func (s *Setup) AddKubeletArgument(flag, value string) {
	switch strings.TrimLeft(flag, "-") {
	case "node-labels":
		s.AddLabels(strings.Split(value, ","))
	case "register-with-taints":
		s.AddTaints(strings.Split(value, ","))
	}
}

// AddLabels adds labels written KEY=VALUE.
func (s *Setup) AddLabels(labels []string) {
	if s.Labels == nil {
		s.Labels = map[string]string{}
	}
	for _, label := range labels {
		if key, value, _ := strings.Cut(strings.TrimSpace(label), "="); key != "" {
			// Cloud-init would fill in a template from the machine's metadata.
			if strings.Contains(value, "{{") {
				value = "simulated"
			}
			s.Labels[key] = value
		}
	}
}

// AddTaints adds taints written KEY[=VALUE]:EFFECT.
func (s *Setup) AddTaints(taints []string) {
	for _, text := range taints {
		pair, effect, _ := strings.Cut(strings.TrimSpace(text), ":")
		key, value, _ := strings.Cut(pair, "=")
		if taint := (corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}); key != "" && !slices.Contains(s.Taints, taint) {
			s.Taints = append(s.Taints, taint)
		}
	}
}

// IsControlPlane reports whether a Machine belongs to a control plane.
func IsControlPlane(machine *clusterv1.Machine) bool {
	_, labelled := machine.Labels[clusterv1.MachineControlPlaneLabel]
	return labelled
}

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
	// Taints are on every new Node, beside those of its Setup.
	Taints []string
}

// Boot registers the Node of a machine that has its bootstrap data. The first
// machine also starts the cluster's API server.
func (m Machines) Boot(ctx context.Context, cluster *clusterv1.Cluster, machine *clusterv1.Machine, providerID string) error {
	setup, err := m.setup(ctx, machine)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(setup.Commands, exits.MatchString) {
		return simulator.Pending("its commands have ended before Kubernetes was installed, so it will never join")
	}
	if setup.First {
		if err := m.initialize(ctx, cluster, machine, setup); err != nil {
			return err
		}
	}
	target := m.ControlPlanes.Client(client.ObjectKeyFromObject(cluster))
	if target == nil {
		return simulator.Pending("the cluster has no API server to join")
	}
	for _, pod := range staticPods(machine) {
		if err := runPod(ctx, target, pod); err != nil {
			return err
		}
	}
	setup.AddTaints(m.Taints)
	// It has no addresses, so that the API server has no kubelet to dial.
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: machine.Name, Annotations: setup.Annotations,
			Labels: map[string]string{corev1.LabelHostname: machine.Name, corev1.LabelOSStable: "linux"},
		},
		Spec:   corev1.NodeSpec{ProviderID: providerID, Taints: setup.Taints},
		Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: machine.Spec.Version, OperatingSystem: "linux", OSImage: "simulated"}},
	}
	if IsControlPlane(machine) {
		node.Labels[controlPlaneRole] = ""
	}
	maps.Copy(node.Labels, setup.Labels)
	return client.IgnoreAlreadyExists(target.Create(ctx, node))
}

func (m Machines) setup(ctx context.Context, machine *clusterv1.Machine) (setup Setup, err error) {
	if machine.Spec.Bootstrap.ConfigRef.Kind == kubeadmConfig {
		return m.kubeadmSetup(ctx, machine)
	}
	var data corev1.Secret
	if err := simulator.Require(ctx, m.Manager, machine.Namespace, ptr.Deref(machine.Spec.Bootstrap.DataSecretName, ""), &data); err != nil {
		return setup, err
	}
	if json.Unmarshal(data.Data[SetupKey], &setup) != nil {
		return setup, fmt.Errorf("the sandbox cannot boot from Secret %s, which none of its bootstrap providers wrote", data.Name)
	}
	return setup, nil
}

func (m Machines) initialize(ctx context.Context, cluster *clusterv1.Cluster, machine *clusterv1.Machine, setup Setup) error {
	var authority corev1.Secret
	if err := simulator.Require(ctx, m.Manager, cluster.Namespace, cluster.Name+"-ca", &authority); err != nil {
		return err
	}
	key := client.ObjectKeyFromObject(cluster)
	if err := m.ControlPlanes.Boot(key, pki.Pair{Cert: authority.Data[corev1.TLSCertKey], Key: authority.Data[corev1.TLSPrivateKeyKey]}); err != nil {
		return err
	}
	target := m.ControlPlanes.Client(key)
	switch {
	case target == nil:
		return simulator.Pending("the cluster's API server has stopped")
	case machine.Spec.Bootstrap.ConfigRef.Kind == kubeadmConfig:
		return client.IgnoreAlreadyExists(target.Create(ctx, ConfigMap(cluster.Name, machine.Spec.Version, cluster.Spec.ClusterNetwork)))
	case setup.Network != "":
		return simulator.Apply(ctx, target, pods.NetworkPlugin(metav1.NamespaceSystem, setup.Network))
	}
	return nil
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
