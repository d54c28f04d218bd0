// Package kube reads objects from an API server, never mistaking unreadable for absent.
package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fluxcd/cli-utils/pkg/object"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// FieldManager is coppice's name in managed fields.
	FieldManager = "coppice"
	// requestTimeout ends a request to an API server whose machine has vanished.
	requestTimeout = 45 * time.Second
)

// Connect returns an uncached client, so that a read always reflects earlier writes.
func Connect(config *rest.Config) (client.Client, error) {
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
	return client.WithFieldOwner(api, FieldManager), nil
}

// Get reads an object.
func Get(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(kind)
	if err := api.Get(ctx, key, live); err != nil {
		return nil, fmt.Errorf("cannot read %s %s: %w", kind.Kind, key, err)
	}
	return live, nil
}

// Find is Get, but returns nil when the API server says that there is no such object, or no such kind.
func Find(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	live, err := Get(ctx, api, kind, key)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	return live, err
}

// List reads the objects of a kind.
func List(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, opts ...client.ListOption) ([]*unstructured.Unstructured, error) {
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

// Describe names an object in a message.
func Describe(o *unstructured.Unstructured) string {
	return o.GetKind() + " " + client.ObjectKeyFromObject(o).String()
}

// EnsureNamespace creates a namespace unless it exists.
func EnsureNamespace(ctx context.Context, api client.Client, name string) error {
	err := api.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{})
	if apierrors.IsNotFound(err) {
		err = client.IgnoreAlreadyExists(api.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	if err != nil {
		return fmt.Errorf("cannot create the namespace %s: %w", name, err)
	}
	return nil
}

// Hosts lists the BareMetalHosts in a namespace. There are none where the kind is not installed.
func Hosts(ctx context.Context, api client.Reader, namespace string) ([]*unstructured.Unstructured, error) {
	hosts, err := List(ctx, api, schema.GroupVersionKind{Group: "metal3.io", Version: "v1alpha1", Kind: "BareMetalHost"}, client.InNamespace(namespace))
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	return hosts, err
}

// Inventory returns the objects that a Kustomization or a HelmRelease has applied, with only their kinds and names.
func Inventory(owner *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	entries, _, _ := unstructured.NestedSlice(owner.Object, "status", "inventory", "entries")
	objects := make([]*unstructured.Unstructured, len(entries))
	for i, item := range entries {
		entry, _ := item.(map[string]any)
		id, err := object.ParseObjMetadata(fmt.Sprint(entry["id"]))
		if err != nil {
			return nil, fmt.Errorf("cannot read the inventory of %s: %w", Describe(owner), err)
		}
		objects[i] = &unstructured.Unstructured{}
		objects[i].SetGroupVersionKind(id.GroupKind.WithVersion(fmt.Sprint(entry["v"])))
		objects[i].SetNamespace(id.Namespace)
		objects[i].SetName(id.Name)
	}
	return objects, nil
}
