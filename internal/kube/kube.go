// Package kube reads objects from an API server, never mistaking unreadable for absent.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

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
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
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
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	config.QPS, config.Timeout, config.WarningHandlerWithContext = -1, requestTimeout, rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return rereader{next} })
	api, err := newClient(config, scheme)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig of %s: %w", config.Host, err)
	}
	return client.WithFieldOwner(api, FieldManager), nil
}

func newClient(config *rest.Config, scheme *runtime.Scheme) (client.Client, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme, HTTPClient: httpClient, Mapper: soundMapper{mapper, httpClient, server.JoinPath("readyz").String()}})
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

// FindAll is List, but finds nothing when the API server says that there is no such kind.
func FindAll(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, opts ...client.ListOption) ([]*unstructured.Unstructured, error) {
	objects, err := List(ctx, api, kind, opts...)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	return objects, err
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

// Hosts lists the BareMetalHosts in a namespace.
func Hosts(ctx context.Context, api client.Reader, namespace string) ([]*unstructured.Unstructured, error) {
	return FindAll(ctx, api, schema.GroupVersionKind{Group: "metal3.io", Version: "v1alpha1", Kind: "BareMetalHost"}, client.InNamespace(namespace))
}
