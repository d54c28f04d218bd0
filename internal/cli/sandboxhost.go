package cli

import (
	"cmp"
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/sandbox"
)

// sandboxHost puts the sandbox in the place of a Docker engine.
type sandboxHost struct{ box *sandbox.Sandbox }

func (h sandboxHost) FindBootstrap(ctx context.Context) (*rest.Config, error) {
	kubeconfig, found, err := h.box.FindBootstrap(ctx)
	if err != nil || !found {
		return nil, err
	}
	return clientcmd.RESTConfigFromKubeConfig(kubeconfig)
}

func (h sandboxHost) CreateBootstrap(ctx context.Context) (*rest.Config, error) {
	kubeconfig, err := h.box.CreateBootstrap(ctx)
	if err != nil {
		return nil, err
	}
	return clientcmd.RESTConfigFromKubeConfig(kubeconfig)
}

func (h sandboxHost) DeleteBootstrap(ctx context.Context) error { return h.box.DeleteBootstrap(ctx) }

func (h sandboxHost) Registry(ctx context.Context) (*registry.Registry, error) {
	own, err := h.box.Registry(ctx)
	if err != nil {
		return nil, err
	}
	return registry.New(own)
}

func (h sandboxHost) Mirror(ctx context.Context, source registry.Source) (registry.Source, error) {
	// A stand-in cannot have the original's digest.
	tag := cmp.Or(source.Tag, "latest")
	url, err := h.box.Mirror(ctx, source.URL, tag)
	return registry.Source{URL: url, Tag: tag, PlainHTTP: true}, err
}

// address returns the URL of a cluster's API server, or "" if the sandbox has none to give.
func (h sandboxHost) address(ctx context.Context, cluster string) string {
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

func (sandboxHost) Route(_ context.Context, _ string, kubeconfig []byte) ([]byte, error) {
	return kubeconfig, nil
}
