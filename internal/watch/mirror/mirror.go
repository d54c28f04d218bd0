// Package mirror keeps a copy of the objects that someone asks about, by
// watches. It outlasts an API server that restarts, and watches that expire.
//
// client-go's informers do not fit: they hide a refused connection from their
// user, wait up to 30 s before they try again, and cannot be made to read afresh.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// ErrPending says that a kind has been asked about, and not read yet.
var ErrPending = errors.New("not read yet")

// Options describes a mirror.
type Options[T any] struct {
	Config *rest.Config
	// Digest turns an object into the little that is kept of it.
	Digest func(*unstructured.Unstructured) *T
	// Everywhere says which kinds to watch in all namespaces at once. It may be nil.
	Everywhere func(schema.GroupKind) bool
}

// Mirror watches each kind in each namespace from the first time that it is asked about. It is safe for concurrent use.
type Mirror[T any] struct {
	opts     Options[T]
	objects  dynamic.Interface
	metadata metadata.Interface
	// newMapper starts discovery afresh. A mapper learns of new kinds, and never forgets one.
	newMapper func() (meta.RESTMapper, error)
	life      context.Context
	changed   chan struct{}

	mu     sync.Mutex
	feeds  map[feedKey]*feed[T]
	mapper meta.RESTMapper
}

// New returns an empty mirror, whose watches end with ctx.
func New[T any](ctx context.Context, opts Options[T]) (*Mirror[T], error) {
	config := rest.CopyConfig(opts.Config)
	config.QPS, config.Timeout, config.WarningHandlerWithContext = -1, 0, rest.NoWarnings{}
	m := &Mirror[T]{opts: opts, life: ctx, changed: make(chan struct{}, 1), feeds: map[feedKey]*feed[T]{}}
	discovery := rest.CopyConfig(config)
	discovery.Timeout = pageTimeout
	m.newMapper = func() (meta.RESTMapper, error) {
		httpClient, err := rest.HTTPClientFor(discovery)
		if err != nil {
			return nil, err
		}
		return apiutil.NewDynamicRESTMapper(discovery, httpClient)
	}
	var err error
	if m.objects, err = dynamic.NewForConfig(config); err == nil {
		m.metadata, err = metadata.NewForConfig(config)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig of %s: %w", config.Host, err)
	}
	return m, nil
}

// Mapping says how a kind is served now.
func (m *Mirror[T]) Mapping(kind schema.GroupKind) (_ *meta.RESTMapping, err error) {
	m.mu.Lock()
	if m.mapper == nil {
		m.mapper, err = m.newMapper()
	}
	mapper := m.mapper
	if m.mu.Unlock(); err != nil {
		return nil, err
	}
	return mapper.RESTMapping(kind)
}

// Changed receives after any number of changes.
func (m *Mirror[T]) Changed() <-chan struct{} { return m.changed }

// Get returns an object, or nil if there is none. With an error, that is only what was last known.
func (m *Mirror[T]) Get(kind schema.GroupKind, namespace, name string) (*T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.feed(kind, namespace)
	if o := f.objects[namespace][name]; o != nil {
		return o, f.err
	}
	// References to kinds that have no namespace often give one.
	return f.objects[""][name], f.err
}

// List is Get for all objects of a namespace, or of every namespace, ordered by namespace and name.
func (m *Mirror[T]) List(kind schema.GroupKind, namespace string) ([]*T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, namespaces := m.feed(kind, namespace), []string{namespace}
	if namespace == "" {
		namespaces = slices.Sorted(maps.Keys(f.objects))
	}
	var list []*T
	for _, namespace := range namespaces {
		for _, name := range slices.Sorted(maps.Keys(f.objects[namespace])) {
			list = append(list, f.objects[namespace][name])
		}
	}
	return list, f.err
}

// Refresh reads everything again. Watches of two kinds can be any time apart,
// so a conclusion from both holds only if it still does once the mirror has settled.
func (m *Mirror[T]) Refresh() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range m.feeds {
		f.settled = false
		f.restart()
	}
}

// Settled reports whether every kind has been read, or has failed to be, since it was first asked about and since Refresh.
func (m *Mirror[T]) Settled() bool {
	settled, _ := m.count()
	return settled
}

// Study runs read, and reports whether the mirror was settled for all that it asked about.
func (m *Mirror[T]) Study(read func()) bool {
	settled, before := m.count()
	read()
	_, after := m.count()
	return settled && after == before
}

func (m *Mirror[T]) count() (settled bool, feeds int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	settled = true
	for _, f := range m.feeds {
		settled = settled && f.settled
	}
	return settled, len(m.feeds)
}

// feed needs the lock.
func (m *Mirror[T]) feed(kind schema.GroupKind, namespace string) *feed[T] {
	if m.opts.Everywhere != nil && m.opts.Everywhere(kind) {
		namespace = ""
	}
	key := feedKey{kind, namespace}
	f := m.feeds[key]
	if f == nil {
		f = &feed[T]{feedKey: key, mirror: m, err: ErrPending, restart: func() {}}
		m.feeds[key] = f
		go f.run(m.life)
	}
	return f
}

// update changes a feed, unless it has been told to restart since ctx began.
func (m *Mirror[T]) update(ctx context.Context, change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	change()
	select {
	case m.changed <- struct{}{}:
	default:
	}
}
