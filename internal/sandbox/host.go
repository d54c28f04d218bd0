package sandbox

import (
	"cmp"
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"coppice.dev/coppice/internal/registry"
)

// Host puts the sandbox in the place of a Docker engine, for a bootstrap.
type Host struct{ box *Sandbox }

// Host returns the sandbox as the host of a bootstrap.
func (s *Sandbox) Host() Host { return Host{s} }

// FindBootstrap returns the bootstrap cluster, or nil if there is none.
func (h Host) FindBootstrap(ctx context.Context) (*rest.Config, error) {
	kubeconfig, found, err := h.box.FindBootstrap(ctx)
	if err != nil || !found {
		return nil, err
	}
	return clientcmd.RESTConfigFromKubeConfig(kubeconfig)
}

// CreateBootstrap starts the bootstrap cluster.
func (h Host) CreateBootstrap(ctx context.Context) (*rest.Config, error) {
	kubeconfig, err := h.box.CreateBootstrap(ctx)
	if err != nil {
		return nil, err
	}
	return clientcmd.RESTConfigFromKubeConfig(kubeconfig)
}

// DeleteBootstrap stops the bootstrap cluster.
func (h Host) DeleteBootstrap(ctx context.Context) error { return h.box.DeleteBootstrap(ctx) }

// Registry returns the sandbox's own registry.
func (h Host) Registry(ctx context.Context) (*registry.Registry, error) {
	own, err := h.box.Registry(ctx)
	if err != nil {
		return nil, err
	}
	return registry.New(own)
}

// Mirror returns the stand-in for a third party's artifact.
func (h Host) Mirror(ctx context.Context, source registry.Source) (registry.Source, error) {
	// A stand-in cannot have the original's digest.
	tag := cmp.Or(source.Tag, "latest")
	url, err := h.box.Mirror(ctx, source.URL, tag)
	return registry.Source{URL: url, Tag: tag, PlainHTTP: true}, err
}

// Address returns the URL of a cluster's API server, or "" if the sandbox has none to give.
func (h Host) Address(ctx context.Context, cluster string) string {
	kubeconfig, err := h.box.Kubeconfig(ctx, cluster)
	if err != nil {
		return ""
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return ""
	}
	return config.Host
}

// Route returns the kubeconfig as it is, since every cluster listens on this machine.
func (Host) Route(_ context.Context, _ string, kubeconfig []byte) ([]byte, error) {
	return kubeconfig, nil
}
