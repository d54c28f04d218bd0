package live

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
)

// A cluster whose site gives it no secret_salt has one in this Secret, where every clone finds it.
const (
	saltName   = "coppice-salt"
	saltFormat = "1"
)

// Salt returns the salt that is kept in a namespace, or "" if there is none.
func Salt(ctx context.Context, api client.Reader, namespace string) (string, error) {
	var secret corev1.Secret
	switch err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: saltName}, &secret); {
	case apierrors.IsNotFound(err):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("cannot read Secret %s/%s: %w", namespace, saltName, err)
	case string(secret.Data["format"]) != saltFormat:
		return "", fmt.Errorf("cannot read Secret %s/%s: it has format %.20s, and this coppice knows %s: use the version that wrote it", namespace, saltName, secret.Data["format"], saltFormat)
	case len(secret.Data["salt"]) == 0:
		return "", fmt.Errorf("cannot read Secret %s/%s: it has no salt. Restore it, or delete it to get a new one: the plan will name the machines that this replaces", namespace, saltName)
	}
	return string(secret.Data["salt"]), nil
}

// KeepSalt stores a salt, making its namespace if need be. It never replaces one, and returns the one that is kept.
func KeepSalt(ctx context.Context, api client.Client, namespace, salt string) (string, error) {
	if kept, err := Salt(ctx, api, namespace); kept != "" || err != nil {
		return kept, err
	}
	if err := kube.EnsureNamespace(ctx, api, namespace); err != nil {
		return "", err
	}
	err := api.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: saltName},
		Immutable:  new(true),
		Data:       map[string][]byte{"format": []byte(saltFormat), "salt": []byte(salt)},
	})
	switch {
	case apierrors.IsAlreadyExists(err):
		return Salt(ctx, api, namespace)
	case err != nil:
		return "", fmt.Errorf("cannot keep the salt in Secret %s/%s: %w", namespace, saltName, err)
	}
	return salt, nil
}
