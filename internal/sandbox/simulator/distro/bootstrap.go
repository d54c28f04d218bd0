package distro

import (
	"cmp"
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/node"
)

// StartBootstrap runs the bootstrap provider on a cluster until ctx ends.
func (d Distribution) StartBootstrap(ctx context.Context, cluster simulator.Cluster) error {
	return cluster.Start(ctx, func(cached client.Client) []simulator.Loop {
		b := &bootstrapper{Distribution: d, client: cached}
		return []simulator.Loop{{
			For: simulator.Object(d.ConfigKind), Reconcile: b.reconcile,
			Watches: []simulator.Watch{simulator.InNamespace(&clusterv1.Cluster{}), simulator.OwnerMachine()},
		}}
	})
}

type bootstrapper struct {
	Distribution
	client client.Client
}

func (b *bootstrapper) reconcile(ctx context.Context, own client.Object) error {
	config := own.(*unstructured.Unstructured)
	if config.GetDeletionTimestamp() != nil || simulator.Holds(config, clusterv1.ReadyCondition) {
		return nil
	}
	machine, cluster, err := simulator.MachineOf(ctx, b.client, config)
	if err != nil || cluster == nil || simulator.Paused(cluster, config) || !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false) {
		return err
	}
	var outcome error
	// A Machine that names its data was moved here with it.
	if machine.Spec.Bootstrap.DataSecretName == nil {
		outcome = b.writeData(ctx, config, machine, cluster)
	}
	status, generation := simulator.Fields{"observedGeneration": config.GetGeneration()}, config.GetGeneration()
	if b.Legacy {
		generation = 0
	}
	status["conditions"] = simulator.Conditions(config, generation, simulator.Outcome(clusterv1.ReadyCondition, outcome))
	if outcome == nil {
		status["dataSecretName"] = ptr.Deref(machine.Spec.Bootstrap.DataSecretName, config.GetName())
		if b.Legacy {
			status["ready"] = true
		} else {
			status["initialization"] = simulator.Fields{"dataSecretCreated": true}
		}
	}
	return cmp.Or(simulator.SetStatus(ctx, b.client, config, status), outcome)
}

func (b *bootstrapper) writeData(ctx context.Context, config *unstructured.Unstructured, machine *clusterv1.Machine, cluster *clusterv1.Cluster) error {
	first := !ptr.Deref(cluster.Status.Initialization.ControlPlaneInitialized, false)
	if first && !node.IsControlPlane(machine) {
		return simulator.Pending("waiting for the control plane to be initialized")
	}
	if first {
		var machines clusterv1.MachineList
		if err := b.client.List(ctx, &machines, client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}); err != nil {
			return err
		}
		for _, other := range machines.Items {
			if other.Name != machine.Name && other.Spec.Bootstrap.DataSecretName != nil {
				return simulator.Pendingf("waiting for machine %s to initialize the control plane", other.Name)
			}
		}
	}
	controlPlane, err := simulator.Resolve(ctx, b.client, cluster.Namespace, cluster.Spec.ControlPlaneRef)
	if err != nil {
		return err
	}
	if err := b.requireFiles(ctx, config); err != nil {
		return err
	}
	setup, err := b.Setup(config, controlPlane, machine, first)
	if err != nil {
		return err
	}
	setup.First = first
	setup.Commands, _, _ = unstructured.NestedStringSlice(config.Object, "spec", b.CommandsField)
	encoded, err := json.Marshal(setup)
	if err != nil {
		return err
	}
	return createSecret(ctx, b.client, cluster, config, config.GetName(), map[string][]byte{
		"value": []byte("#cloud-config\n# Simulated by the sandbox.\n"), "format": []byte("cloud-config"), node.SetupKey: encoded,
	})
}

// requireFiles is Pending until the Secrets and ConfigMaps that files are read from hold their keys.
func (b *bootstrapper) requireFiles(ctx context.Context, config *unstructured.Unstructured) error {
	type key struct {
		Name string `json:"name"`
		Key  string `json:"key"`
	}
	var c struct {
		Spec struct {
			Files []struct {
				ContentFrom struct {
					Secret    key `json:"secret"`
					ConfigMap key `json:"configMap"`
				} `json:"contentFrom"`
			} `json:"files"`
		} `json:"spec"`
	}
	if err := simulator.Decode(config, &c); err != nil {
		return err
	}
	for _, file := range c.Spec.Files {
		for kind, ref := range map[string]key{"Secret": file.ContentFrom.Secret, "ConfigMap": file.ContentFrom.ConfigMap} {
			if ref.Name == "" {
				continue
			}
			source := simulator.Object(corev1.SchemeGroupVersion.WithKind(kind))
			if err := simulator.Require(ctx, b.client, config.GetNamespace(), ref.Name, source); err != nil {
				return err
			}
			if _, found, _ := unstructured.NestedString(source.Object, "data", ref.Key); !found {
				return simulator.Pendingf("%s %s/%s has no key %s", kind, config.GetNamespace(), ref.Name, ref.Key)
			}
		}
	}
	return nil
}

func createSecret(ctx context.Context, c client.Client, cluster *clusterv1.Cluster, owner *unstructured.Unstructured, name string, data map[string][]byte) error {
	return client.IgnoreAlreadyExists(c.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster.Namespace, Name: name,
			Labels:          map[string]string{clusterv1.ClusterNameLabel: cluster.Name},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())},
		},
		Type: clusterv1.ClusterSecretType,
		Data: data,
	}))
}
