package usage

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/osimage"
)

const (
	providerGroup = "infrastructure.cluster.x-k8s.io"
	pageSize      = 200
)

// AddCluster adds what every namespace of a management cluster refers to. After
// an error the usage is incomplete, and says nothing of what is unused.
func (u *Usage) AddCluster(ctx context.Context, api client.Client) error {
	// A reference passes from one kind to the next in this order, so one that is being handed on is seen at least once.
	for _, name := range []string{osimage.InfoConfigMap, osimage.InheritedConfigMap} {
		if err := u.addAll(ctx, api, corev1.SchemeGroupVersion.WithKind(ConfigMap), client.MatchingFields{"metadata.name": name}); err != nil {
			return err
		}
	}
	for _, kind := range []schema.GroupKind{{Group: providerGroup, Kind: Template}, {Group: providerGroup, Kind: Machine}, {Group: "metal3.io", Kind: Host}} {
		// Any version will do: one that is not served must not pass for no objects.
		mapping, err := api.RESTMapper().RESTMapping(kind)
		if meta.IsNoMatchError(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("cannot list %s objects: %w", kind.Kind, err)
		}
		if err := u.addAll(ctx, api, mapping.GroupVersionKind); err != nil {
			return err
		}
	}
	return nil
}

func (u *Usage) addAll(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, opts ...client.ListOption) error {
	for next := ""; ; {
		var page unstructured.UnstructuredList
		page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := api.List(ctx, &page, append([]client.ListOption{client.Limit(pageSize), client.Continue(next)}, opts...)...); err != nil {
			return fmt.Errorf("cannot list %s objects: %w", kind.Kind, err)
		}
		for i := range page.Items {
			u.add(&page.Items[i])
		}
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}

// AddSecrets finds the secret URIs of the wanted images, after AddCluster.
func (u *Usage) AddSecrets(ctx context.Context, api client.Reader) error {
	namespaces := map[string]bool{}
	for _, image := range u.Images {
		for namespace := range image.hidden {
			namespaces[namespace] = namespaces[namespace] || image.Wanted
		}
	}
	for namespace, needed := range namespaces {
		if !needed {
			continue
		}
		secret, err := kube.Find(ctx, api, corev1.SchemeGroupVersion.WithKind("Secret"), client.ObjectKey{Namespace: namespace, Name: osimage.SourcesSecret})
		if err != nil {
			return err
		} else if secret != nil {
			u.addSecret(secret)
		}
	}
	return nil
}
