package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tokenLifetime outlasts any sandbox, since no kubelet renews a token.
const tokenLifetime = 10 * 365 * 24 * time.Hour

// Access is one identity's way into a control plane.
type Access struct {
	Config         *rest.Config
	Kubeconfig     []byte
	KubeconfigFile string
	plane          Spec
}

// access saves a kubeconfig in the control plane's directory.
func (s Spec) access(file string, kubeconfig []byte) (*Access, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	access := &Access{Config: config, Kubeconfig: kubeconfig, KubeconfigFile: filepath.Join(s.Dir, file), plane: s}
	return access, os.WriteFile(access.KubeconfigFile, kubeconfig, 0o600)
}

// ServiceAccount has the administrator a create a service account that is bound
// to cluster-admin, and returns that account's access once its rights hold.
func (a *Access) ServiceAccount(ctx context.Context, namespace, name string) (*Access, error) {
	token, err := a.issueToken(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	if err != nil {
		return nil, fmt.Errorf("creating the service account %s/%s: %w", namespace, name, err)
	}
	kubeconfig, err := a.plane.Authority.KubeconfigWith(a.plane.Name, a.plane.url(), &clientcmdapi.AuthInfo{Token: token})
	if err != nil {
		return nil, err
	}
	own, err := a.plane.access(namespace+"."+name+".kubeconfig", kubeconfig)
	if err != nil {
		return nil, err
	}
	if err := own.awaitRights(ctx); err != nil {
		return nil, fmt.Errorf("waiting for the rights of the service account %s/%s: %w", namespace, name, err)
	}
	return own, nil
}

func (a *Access) issueToken(ctx context.Context, account *corev1.ServiceAccount) (string, error) {
	admin, err := client.New(a.Config, client.Options{})
	if err != nil {
		return "", err
	}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "sandbox:" + account.Namespace + ":" + account.Name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
	}
	for _, object := range []client.Object{account, binding} {
		if err := admin.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return "", err
		}
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))}}
	err = admin.SubResource("token").Create(ctx, account, request)
	return request.Status.Token, err
}

// awaitRights waits for the authorizer, which learns of a binding through a cache.
func (a *Access) awaitRights(ctx context.Context) error {
	own, err := client.New(a.Config, client.Options{})
	if err != nil {
		return err
	}
	var last error
	err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"},
		}}
		last = own.Create(ctx, review)
		return review.Status.Allowed, nil
	})
	return errors.Join(err, last)
}
