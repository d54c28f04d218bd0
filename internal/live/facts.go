package live

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
)

// Facts returns Helm's function lookup on a cluster. It reads each thing once, so
// that every rendering sees the same cluster. A kind that is not served has no objects.
func Facts(ctx context.Context, api client.Client) func(apiVersion, kind, namespace, name string) (map[string]any, error) {
	var seen sync.Map
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		once, _ := seen.LoadOrStore([4]string{apiVersion, kind, namespace, name}, sync.OnceValues(func() (map[string]any, error) {
			return lookup(ctx, api, schema.FromAPIVersionAndKind(apiVersion, kind), client.ObjectKey{Namespace: namespace, Name: name})
		}))
		return once.(func() (map[string]any, error))()
	}
}

func lookup(ctx context.Context, api client.Client, kind schema.GroupVersionKind, key client.ObjectKey) (map[string]any, error) {
	// The version that is asked for, or else any: an older Flux has the same kinds under another.
	mapping, err := api.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		mapping, err = api.RESTMapper().RESTMapping(kind.GroupKind())
	}
	if meta.IsNoMatchError(err) {
		return map[string]any{}, nil
	} else if err != nil {
		return nil, err
	}
	if key.Name != "" {
		found, err := kube.Find(ctx, api, mapping.GroupVersionKind, key)
		if found == nil {
			return map[string]any{}, err
		}
		return found.Object, nil
	}
	objects, err := kube.List(ctx, api, mapping.GroupVersionKind, client.InNamespace(key.Namespace))
	items := make([]any, len(objects))
	for i, o := range objects {
		items[i] = o.Object
	}
	return map[string]any{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind + "List", "items": items}, err
}
