package mirror

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// pageSize bounds the memory that whole objects take before they are digested.
	pageSize    = 100
	pageTimeout = 45 * time.Second
	// The pause after a failure grows while failures go on.
	shortestPause = 200 * time.Millisecond
	longestPause  = 3 * time.Second
	// absentPause is for what is not installed or not allowed, which seldom changes.
	absentPause = 5 * time.Second
)

type feedKey struct {
	kind      schema.GroupKind
	namespace string
}

// feed is the objects of one kind, in one namespace or in all. The mirror's lock guards it.
type feed[T any] struct {
	feedKey
	mirror *Mirror[T]
	// objects are by namespace, then name.
	objects shelf[T]
	err     error
	settled bool
	restart func()
}

type shelf[T any] map[string]map[string]*T

func (s shelf[T]) put(o metav1.Object, digest *T) {
	if s[o.GetNamespace()] == nil {
		s[o.GetNamespace()] = map[string]*T{}
	}
	s[o.GetNamespace()][o.GetName()] = digest
}

func (f *feed[T]) run(life context.Context) {
	// client-go would log a broken watch over the view.
	life = logr.NewContext(life, logr.Discard())
	for pause := shortestPause; life.Err() == nil; {
		ctx, cancel := context.WithCancel(life)
		f.mirror.mu.Lock()
		f.restart = cancel
		f.mirror.mu.Unlock()

		began := time.Now()
		err := f.follow(ctx)
		longest := longestPause
		switch {
		case meta.IsNoMatchError(err):
			longest = absentPause
			f.mirror.update(ctx, func() { f.objects, f.err, f.settled = nil, nil, true })
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		case apierrors.IsNotFound(err):
			// The kind has gone, or only this version of it: discovery will tell.
			f.mirror.update(ctx, func() { f.err, f.settled, f.mirror.mapper = err, true, nil })
		default:
			f.mirror.update(ctx, func() {
				if f.err, f.settled = err, true; f.objects == nil && apierrors.IsForbidden(err) {
					longest = absentPause
				}
			})
		}
		if pause = min(2*pause, longest); time.Since(began) > longestPause {
			pause = shortestPause
		}
		sleep(ctx, pause)
		cancel()
	}
}

// follow lists, then watches until that fails.
func (f *feed[T]) follow(ctx context.Context) error {
	mapping, err := f.mirror.Mapping(f.kind)
	if err != nil {
		return err
	}
	api := f.mirror.resource(mapping, f.namespace)
	version, err := f.list(ctx, api)
	for err == nil {
		began := time.Now()
		if version, err = f.watch(ctx, api, version); err == nil && time.Since(began) < shortestPause {
			sleep(ctx, shortestPause)
		}
	}
	return err
}

func (f *feed[T]) list(ctx context.Context, api resource) (version string, err error) {
	objects := shelf[T]{}
	for opts := (metav1.ListOptions{Limit: pageSize}); ; {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := api.list(pageCtx, opts)
		cancel()
		if err != nil {
			return "", err
		}
		if err := meta.EachListItem(page, func(item runtime.Object) error {
			o, err := api.unstructured(item)
			if err == nil {
				objects.put(o, f.mirror.opts.Digest(o))
			}
			return err
		}); err != nil {
			return "", err
		}
		if opts.Continue = page.GetContinue(); opts.Continue == "" {
			f.mirror.update(ctx, func() { f.objects, f.err, f.settled = objects, nil, true })
			return page.GetResourceVersion(), nil
		}
	}
}

// watch applies changes until the server ends the watch, and returns the version to go on from.
func (f *feed[T]) watch(ctx context.Context, api resource, version string) (string, error) {
	w, err := api.watch(ctx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true})
	if err != nil {
		return "", err
	}
	defer w.Stop()
	for change := range w.ResultChan() {
		if change.Type == watch.Error {
			return "", apierrors.FromObject(change.Object)
		}
		o, err := api.unstructured(change.Object)
		if err != nil {
			return "", err
		}
		switch version = o.GetResourceVersion(); change.Type {
		case watch.Added, watch.Modified:
			digest := f.mirror.opts.Digest(o)
			f.mirror.update(ctx, func() { f.objects.put(o, digest) })
		case watch.Deleted:
			f.mirror.update(ctx, func() { delete(f.objects[o.GetNamespace()], o.GetName()) })
		}
	}
	return version, ctx.Err()
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

type page interface {
	runtime.Object
	metav1.ListInterface
}

// resource reads one kind.
type resource struct {
	kind  schema.GroupVersionKind
	list  func(context.Context, metav1.ListOptions) (page, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// resource never asks for the data of Secrets and ConfigMaps.
func (m *Mirror[T]) resource(mapping *meta.RESTMapping, namespace string) resource {
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	kind := mapping.GroupVersionKind
	if kind.Group == "" && (kind.Kind == "Secret" || kind.Kind == "ConfigMap") {
		api := m.metadata.Resource(mapping.Resource).Namespace(namespace)
		return resource{kind, func(ctx context.Context, opts metav1.ListOptions) (page, error) { return api.List(ctx, opts) }, api.Watch}
	}
	api := m.objects.Resource(mapping.Resource).Namespace(namespace)
	return resource{kind, func(ctx context.Context, opts metav1.ListOptions) (page, error) { return api.List(ctx, opts) }, api.Watch}
}

func (r resource) unstructured(item runtime.Object) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(item)
	if err != nil {
		return nil, err
	}
	o := &unstructured.Unstructured{Object: fields}
	o.SetGroupVersionKind(r.kind)
	return o, nil
}
