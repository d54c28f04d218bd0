// Package operator simulates the Cluster API operator: for each provider
// resource it installs the provider's CRDs and its Deployment.
package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
)

// Image names the operator's program.
const Image = "cluster-api-operator"

// The kinds of provider.
const (
	Core           = "CoreProvider"
	Bootstrap      = "BootstrapProvider"
	ControlPlane   = "ControlPlaneProvider"
	Infrastructure = "InfrastructureProvider"
	IPAM           = "IPAMProvider"
)

func kinds() []string { return []string{Core, Bootstrap, ControlPlane, Infrastructure, IPAM} }

func withGroup(kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "operator.cluster.x-k8s.io", Version: "v1alpha2", Kind: kind}
}

// CRDs defines the provider resources.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	return simulator.CRDs(withGroup(Core).GroupVersion(), kinds()...)
}

// Deployment runs the operator.
func Deployment(namespace string) *appsv1.Deployment { return manager(namespace, Image, Image) }

// manager returns a Deployment that may run on the control plane, as Cluster API's do.
func manager(namespace, name, image string) *appsv1.Deployment {
	deployment := pods.Deployment(namespace, name, image)
	deployment.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}}
	return deployment
}

// Provider is one that the operator can install.
type Provider struct {
	// Kind and Name are those of the resource that asks for it.
	Kind, Name string
	// Legacy is set if it follows the v1beta1 contract.
	Legacy bool
	// Manager names its Deployment, and that Deployment's image.
	Manager string
	CRDs    []*apiextensionsv1.CustomResourceDefinition
}

// label is its value of the label cluster.x-k8s.io/provider.
func (p Provider) label() string {
	return map[string]string{Bootstrap: "bootstrap-", ControlPlane: "control-plane-", Infrastructure: "infrastructure-", IPAM: "ipam-"}[p.Kind] + p.Name
}

func (p Provider) contract() schema.GroupVersion {
	if p.Legacy {
		return schema.GroupVersion{Group: clusterv1.GroupVersion.Group, Version: "v1beta1"}
	}
	return clusterv1.GroupVersion
}

// resource is the part of a provider resource that the simulation reads.
type resource struct {
	Spec struct {
		Version      string                 `json:"version"`
		ConfigSecret corev1.SecretReference `json:"configSecret"`
		Deployment   struct {
			Containers []struct {
				Name string          `json:"name"`
				Env  []corev1.EnvVar `json:"env"`
			} `json:"containers"`
		} `json:"deployment"`
	} `json:"spec"`
}

// Start reconciles a cluster's provider resources until ctx ends.
func Start(ctx context.Context, cluster simulator.Cluster, providers []Provider) error {
	return cluster.Start(ctx, func(cached client.Client) []simulator.Loop {
		o := &operator{cached: cached, live: cluster.Client, providers: providers}
		var loops []simulator.Loop
		for _, kind := range kinds() {
			loops = append(loops, simulator.Loop{For: simulator.Object(withGroup(kind)), Reconcile: o.reconcile})
		}
		return loops
	})
}

type operator struct {
	cached, live client.Client
	providers    []Provider
}

func (o *operator) reconcile(ctx context.Context, own client.Object) error {
	object := own.(*unstructured.Unstructured)
	if object.GetDeletionTimestamp() != nil || simulator.IsReady(object) {
		return nil
	}
	i := slices.IndexFunc(o.providers, func(p Provider) bool { return p.Kind == object.GetKind() && p.Name == object.GetName() })
	if i < 0 {
		return simulator.Report(ctx, o.cached, object, fmt.Errorf("the sandbox has no %s named %s", object.GetKind(), object.GetName()), "", nil)
	}
	var r resource
	status := map[string]any{}
	outcome := simulator.Decode(object, &r)
	if outcome == nil {
		outcome = o.install(ctx, object, o.providers[i], r)
	}
	if outcome == nil {
		status["installedVersion"], status["contract"] = r.Spec.Version, o.providers[i].contract().Version
	}
	return simulator.Report(ctx, o.cached, object, outcome, "Installed by the sandbox, which runs its own version", status)
}

// generationAnnotation records on a Deployment the provider resource that it was made from.
const generationAnnotation = "sandbox.coppice.dev/provider-generation"

func (o *operator) install(ctx context.Context, object *unstructured.Unstructured, provider Provider, r resource) error {
	if err := o.awaitCore(ctx, provider); err != nil {
		return err
	}
	config := r.Spec.ConfigSecret
	if err := simulator.RequireSecret(ctx, o.cached, cmp.Or(config.Namespace, object.GetNamespace()), config.Name); err != nil {
		return err
	}

	generation := fmt.Sprint(object.GetUID(), "/", object.GetGeneration())
	var current appsv1.Deployment
	if err := o.live.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: provider.Manager}, &current); client.IgnoreNotFound(err) != nil {
		return err
	}
	if current.Annotations[generationAnnotation] != generation {
		deployment := manager(object.GetNamespace(), provider.Manager, provider.Manager+":"+cmp.Or(r.Spec.Version, "latest"))
		deployment.Labels[clusterv1.ProviderNameLabel] = provider.label()
		deployment.Annotations = map[string]string{generationAnnotation: generation}
		deployment.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(object, object.GroupVersionKind())}
		for _, container := range r.Spec.Deployment.Containers {
			if own := &deployment.Spec.Template.Spec.Containers[0]; container.Name == own.Name {
				own.Env = container.Env
			}
		}
		if err := simulator.InstallCRDs(ctx, o.live, provider.labelledCRDs()); err != nil {
			return err
		}
		if err := simulator.Apply(ctx, o.live, deployment); err != nil {
			return err
		}
	}
	return pods.Await(ctx, o.live, object.GetNamespace(), provider.Manager)
}

func (o *operator) awaitCore(ctx context.Context, provider Provider) error {
	if provider.Kind == Core {
		return nil
	}
	cores := simulator.List(withGroup(Core))
	if err := o.cached.List(ctx, cores); err != nil {
		return err
	}
	if !slices.ContainsFunc(cores.Items, func(core unstructured.Unstructured) bool { return simulator.IsReady(&core) }) {
		return simulator.Pending("waiting for a CoreProvider to be ready")
	}
	return nil
}

// labelledCRDs carry the labels by which Cluster API finds a kind's contract, and a move finds the kind.
func (p Provider) labelledCRDs() []*apiextensionsv1.CustomResourceDefinition {
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, crd := range p.CRDs {
		crd = crd.DeepCopy()
		metav1.SetMetaDataLabel(&crd.ObjectMeta, "clusterctl.cluster.x-k8s.io", "")
		metav1.SetMetaDataLabel(&crd.ObjectMeta, clusterv1.ProviderNameLabel, p.label())
		if p.Kind != Core {
			metav1.SetMetaDataLabel(&crd.ObjectMeta, p.contract().String(), crd.Spec.Versions[0].Name)
		}
		crds = append(crds, crd)
	}
	return crds
}
