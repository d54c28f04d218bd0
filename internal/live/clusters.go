package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
)

// dialTimeout keeps a cluster that is down from holding up the plan of a fleet.
const dialTimeout = 5 * time.Second

// Servers reaches the management cluster, and others through the kubeconfigs that it holds. It is for one goroutine.
type Servers struct {
	management client.Client
	remotes    map[string]client.Client
}

// ServersOf starts from a management cluster.
func ServersOf(management client.Client) *Servers {
	return &Servers{management: management, remotes: map[string]client.Client{"": management}}
}

// Reach returns a client for the Remote of a plan.Ref.
func (s *Servers) Reach(ctx context.Context, remote string) (client.Client, error) {
	if api := s.remotes[remote]; api != nil {
		return api, nil
	}
	api, err := s.connect(ctx, remote)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig in Secret %s: %w", remote, err)
	}
	s.remotes[remote] = api
	return api, nil
}

func (s *Servers) connect(ctx context.Context, remote string) (client.Client, error) {
	namespace, rest, _ := strings.Cut(remote, "/")
	name, key, _ := strings.Cut(rest, "/")
	var secret corev1.Secret
	if err := s.management.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret); client.IgnoreNotFound(err) != nil {
		return nil, err
	} else if err != nil {
		return nil, plan.ErrNoCluster
	}
	var content []byte
	for _, key := range []string{key, "value", "value.yaml"} {
		if content == nil {
			content = secret.Data[key]
		}
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(content)
	if err != nil {
		// The parser's message can quote the file, and so a key.
		return nil, errors.New("it is not a usable kubeconfig")
	}
	if config.ExecProvider != nil || config.AuthProvider != nil || config.BearerTokenFile != "" || config.KeyFile != "" {
		return nil, errors.New("it would run a program or read credentials on this machine: put the credentials in the kubeconfig itself")
	}
	config.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	return kube.Connect(config)
}

// Find reads an object in the version that its cluster prefers, since the one
// that it was applied in may no longer be served. It returns nil if there is none.
func (s *Servers) Find(ctx context.Context, ref plan.Ref) (o *unstructured.Unstructured, err error) {
	defer func() { err = onCluster(ref.Remote, err) }()
	api, err := s.Reach(ctx, ref.Remote)
	if err != nil {
		return nil, err
	}
	mapping, err := api.RESTMapper().RESTMapping(ref.GroupKind())
	if meta.IsNoMatchError(err) || err == nil && (ref.Name == "" || ref.Namespace == "" && mapping.Scope.Name() == meta.RESTScopeNameNamespace) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", ref, err)
	}
	return kube.Find(ctx, api, mapping.GroupVersionKind, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name})
}

// onCluster adds to an error which cluster it is from, unless that is the management cluster.
func onCluster(remote string, err error) error {
	if err == nil || remote == "" {
		return err
	}
	return fmt.Errorf("on the cluster of Secret %s: %w\nWhat a change removes there must be read first: make its API server reachable from here", remote, err)
}
