package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/release"
)

const (
	// fieldManager is coppice's name in managed fields.
	fieldManager = "coppice"
	// requestTimeout ends a request to an API server whose machine has vanished.
	requestTimeout = 45 * time.Second
)

// connect returns an uncached client, so that a read always reflects earlier writes.
func connect(config *rest.Config) (client.Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), clusterv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.WarningHandlerWithContext = -1, requestTimeout, rest.NoWarnings{}
	api, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig of %s: %w", config.Host, err)
	}
	return client.WithFieldOwner(api, fieldManager), nil
}

func restConfig(kubeconfig []byte) (*rest.Config, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		// The parser's message can quote the file, and so a key.
		return nil, errors.New("not a usable kubeconfig")
	}
	return config, nil
}

func clusterKey(r *release.Release) client.ObjectKey {
	return client.ObjectKey{Namespace: r.Namespace, Name: r.Cluster}
}

// clusterKubeconfig returns the kubeconfig that Cluster API keeps for a release's cluster.
func clusterKubeconfig(ctx context.Context, api client.Reader, r *release.Release) ([]byte, error) {
	var secret corev1.Secret
	if err := api.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Cluster + "-kubeconfig"}, &secret); err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig of %s: %w", r.Cluster, err)
	}
	return secret.Data["value"], nil
}

// applyObject writes an object server-side, leaving the argument as it is.
func applyObject(ctx context.Context, api client.Writer, o *unstructured.Unstructured) error {
	if err := api.Apply(ctx, client.ApplyConfigurationFromUnstructured(o.DeepCopy()), client.ForceOwnership); err != nil {
		return fmt.Errorf("cannot apply %s: %w", describe(o), err)
	}
	return nil
}

// applySecrets writes Secrets, and the namespaces that no unit has made yet.
func applySecrets(ctx context.Context, api client.Client, secrets []*unstructured.Unstructured) error {
	for _, secret := range secrets {
		if err := ensureNamespace(ctx, api, secret.GetNamespace()); err != nil {
			return err
		}
		if err := applyObject(ctx, api, secret); err != nil {
			return err
		}
	}
	return nil
}

func ensureNamespace(ctx context.Context, api client.Client, name string) error {
	err := api.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{})
	if apierrors.IsNotFound(err) {
		err = api.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	if err != nil {
		return fmt.Errorf("cannot create the namespace %s: %w", name, err)
	}
	return nil
}

func annotate(ctx context.Context, api client.Writer, o *unstructured.Unstructured, annotations map[string]string) error {
	content, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err == nil {
		err = api.Patch(ctx, o, client.RawPatch(types.MergePatchType, content))
	}
	if err != nil {
		return fmt.Errorf("cannot annotate %s: %w", describe(o), err)
	}
	return nil
}

// reread returns the live state of an object.
func reread(ctx context.Context, api client.Reader, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(o.GroupVersionKind())
	if err := api.Get(ctx, client.ObjectKeyFromObject(o), live); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", describe(o), err)
	}
	return live, nil
}

func list(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, opts ...client.ListOption) ([]*unstructured.Unstructured, error) {
	var found unstructured.UnstructuredList
	found.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := api.List(ctx, &found, opts...); err != nil {
		return nil, fmt.Errorf("cannot list %s objects: %w", kind.Kind, err)
	}
	objects := make([]*unstructured.Unstructured, len(found.Items))
	for i := range found.Items {
		objects[i] = &found.Items[i]
	}
	return objects, nil
}

// listOwn lists what coppice itself applied for a cluster, in one namespace or
// in all. The label alone would not tell: controllers copy labels.
func listOwn(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, namespace, cluster string) ([]*unstructured.Unstructured, error) {
	objects, err := list(ctx, api, kind, client.InNamespace(namespace), client.MatchingLabels{release.ClusterLabel: cluster})
	return slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(o.GetManagedFields(), appliedByCoppice)
	}), err
}

func appliedByCoppice(e metav1.ManagedFieldsEntry) bool {
	return e.Manager == fieldManager && e.Operation == metav1.ManagedFieldsOperationApply
}

func remove(ctx context.Context, api client.Writer, o *unstructured.Unstructured) error {
	if err := api.Delete(ctx, o); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot delete %s: %w", describe(o), err)
	}
	return nil
}

func describe(o *unstructured.Unstructured) string {
	return o.GetKind() + " " + client.ObjectKeyFromObject(o).String()
}
