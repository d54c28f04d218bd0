package live

import (
	"context"
	"fmt"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/release"
)

// Access returns how Flux reaches the source of a unit's Kustomization. What does not exist is left out.
func Access(ctx context.Context, api client.Reader, unit *unstructured.Unstructured) (access release.Access, err error) {
	get := func(kind schema.GroupVersionKind, name string) (*unstructured.Unstructured, error) {
		o := &unstructured.Unstructured{}
		o.SetGroupVersionKind(kind)
		if err := api.Get(ctx, client.ObjectKey{Namespace: unit.GetNamespace(), Name: name}, o); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("cannot read %s %s: %w", kind.Kind, name, err)
		}
		return o, nil
	}
	ref := release.Map(unit.Object, "spec", "sourceRef")
	source, err := get(sourcev1.GroupVersion.WithKind(release.Text(ref, "kind")), release.Text(ref, "name"))
	if err != nil {
		return access, err
	}
	access.Spec = release.Map(source.Object, "spec")
	for _, key := range []string{"secretRef", "certSecretRef"} {
		if name := release.Text(access.Spec, key, "name"); name != "" {
			secret, err := get(corev1.SchemeGroupVersion.WithKind("Secret"), name)
			if err != nil {
				return access, err
			}
			access.Secrets = append(access.Secrets, secret)
		}
	}
	return access, nil
}
