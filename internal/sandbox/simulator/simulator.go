// Package simulator holds what the sandbox's simulated controllers share. Each
// of them is a sub-package.
package simulator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// recheck is how soon a simulator looks again at what it cannot watch.
const recheck = 250 * time.Millisecond

// Pending is the error of a reconciliation that waits for something. Its text says for what.
type Pending string

func (p Pending) Error() string { return string(p) }

// Pendingf formats a Pending.
func Pendingf(format string, args ...any) error { return Pending(fmt.Sprintf(format, args...)) }

// NewScheme returns the simulators' types.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, clusterv1.AddToScheme, bootstrapv1.AddToScheme)
	return scheme, kinds.AddToScheme(scheme)
}

// NewClient returns an uncached client that knows them.
func NewClient(config *rest.Config) (client.Client, error) {
	scheme, err := NewScheme()
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
}

// Cluster is an API server, as a simulator reaches it.
type Cluster struct {
	Config *rest.Config
	// Client is uncached.
	Client client.Client
}

// Connect returns the cluster that config leads to.
func Connect(config *rest.Config) (Cluster, error) {
	c, err := NewClient(config)
	return Cluster{Config: config, Client: c}, err
}

// Loop reconciles the objects of one kind.
type Loop struct {
	For client.Object
	// Reconcile is given a copy of an object that exists. It is called again
	// shortly if it returns Pending, and with a backoff for other errors.
	Reconcile func(context.Context, client.Object) error
	// Gone, if set, is called after an object has been deleted.
	Gone    func(context.Context) error
	Watches []Watch
}

// Watch wakes a loop when an object of another kind changes.
type Watch struct {
	Kind client.Object
	// Wakes selects the loop's objects that a change concerns. Nil selects all.
	Wakes func(changed, own client.Object) bool
}

// Start runs loops until ctx ends. The client given to them reads from their
// watches, except for Secrets and ConfigMaps.
func (c Cluster) Start(ctx context.Context, loops func(cached client.Client) []Loop) error {
	m, err := manager.New(c.Config, manager.Options{
		Scheme:  c.Client.Scheme(),
		Metrics: server.Options{BindAddress: "0"},
		Client: client.Options{Cache: &client.CacheOptions{
			Unstructured: true,
			DisableFor:   []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}},
		}},
	})
	if err != nil {
		return err
	}
	for _, loop := range loops(m.GetClient()) {
		if err := loop.register(ctx, m); err != nil {
			return err
		}
	}
	go func() {
		if err := m.Start(ctx); err != nil && ctx.Err() == nil {
			slog.Error("a simulator stopped", "server", c.Config.Host, "error", err)
		}
	}()
	return nil
}

func (l Loop) register(ctx context.Context, m manager.Manager) error {
	// Asking for the informers now makes a missing CRD an error of Start.
	if _, err := m.GetCache().GetInformer(ctx, l.For); err != nil {
		return err
	}
	b := builder.ControllerManagedBy(m).For(l.For).WithOptions(controller.Options{
		SkipNameValidation:      new(true),
		MaxConcurrentReconciles: 8,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 5*time.Second),
	})
	for _, watch := range l.Watches {
		if _, err := m.GetCache().GetInformer(ctx, watch.Kind); err != nil {
			return err
		}
		b = b.Watches(watch.Kind, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
			requests, err := l.woken(ctx, m.GetClient(), watch, changed)
			if err != nil && ctx.Err() == nil {
				slog.Error("a simulator missed a change", "error", err)
			}
			return requests
		}))
	}
	return b.Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		object := l.For.DeepCopyObject().(client.Object)
		if err := m.GetClient().Get(ctx, request.NamespacedName, object); apierrors.IsNotFound(err) && l.Gone != nil {
			return reconcile.Result{}, l.Gone(ctx)
		} else if err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		err := l.Reconcile(ctx, object)
		if _, pending := errors.AsType[Pending](err); pending || apierrors.IsConflict(err) {
			return reconcile.Result{RequeueAfter: recheck}, nil
		}
		return reconcile.Result{}, err
	}))
}

func (l Loop) woken(ctx context.Context, cached client.Client, watch Watch, changed client.Object) ([]reconcile.Request, error) {
	kind, err := cached.GroupVersionKindFor(l.For)
	if err != nil {
		return nil, err
	}
	var list client.ObjectList = List(kind)
	if typed, err := cached.Scheme().New(list.GetObjectKind().GroupVersionKind()); err == nil {
		list = typed.(client.ObjectList)
	}
	if err := cached.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var requests []reconcile.Request
	err = meta.EachListItem(list, func(item runtime.Object) error {
		if own := item.(client.Object); watch.Wakes == nil || watch.Wakes(changed, own) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(own)})
		}
		return nil
	})
	return requests, err
}

// Object returns an empty object of a kind that has no Go type here.
func Object(kind schema.GroupVersionKind) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	return object
}

// List returns an empty list of such objects.
func List(kind schema.GroupVersionKind) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// Decode fills a struct from an object.
func Decode(object *unstructured.Unstructured, into any) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into)
}
