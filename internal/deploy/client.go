package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/release"
)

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
		return fmt.Errorf("cannot apply %s: %w", kube.Describe(o), err)
	}
	return nil
}

// applySecrets writes Secrets, and the namespaces that no unit has made yet.
func applySecrets(ctx context.Context, api client.Client, secrets []*unstructured.Unstructured) error {
	for _, secret := range secrets {
		if err := kube.EnsureNamespace(ctx, api, secret.GetNamespace()); err != nil {
			return err
		}
		if err := applyObject(ctx, api, secret); err != nil {
			return err
		}
	}
	return nil
}

func annotate(ctx context.Context, api client.Writer, o *unstructured.Unstructured, annotations map[string]string) error {
	if err := kube.Patch(ctx, api, o, kube.Fields{"metadata": kube.Fields{"annotations": annotations}}); err != nil {
		return fmt.Errorf("cannot annotate %s: %w", kube.Describe(o), err)
	}
	return nil
}

// reread returns the live state of an object.
func reread(ctx context.Context, api client.Reader, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return kube.Get(ctx, api, o.GroupVersionKind(), client.ObjectKeyFromObject(o))
}

// listOwn lists what coppice itself applied for a cluster, in one namespace or
// in all. The label alone would not tell: controllers copy labels.
func listOwn(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, namespace, cluster string) ([]*unstructured.Unstructured, error) {
	objects, err := kube.List(ctx, api, kind, client.InNamespace(namespace), client.MatchingLabels{release.ClusterLabel: cluster})
	return slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(o.GetManagedFields(), kube.AppliedByCoppice)
	}), err
}

func remove(ctx context.Context, api client.Writer, o *unstructured.Unstructured) error {
	if err := api.Delete(ctx, o); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot delete %s: %w", kube.Describe(o), err)
	}
	return nil
}
