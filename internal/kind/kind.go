// Package kind provides the bootstrap cluster, and the registry container of a
// site that has no registry, on a Docker engine.
package kind

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"

	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/settings"
)

// ownLabel is on the node of a kind cluster that coppice made.
const ownLabel = "coppice.dev/bootstrap"

// Proxy is the proxy of the bootstrap cluster's node.
type Proxy struct{ HTTP, HTTPS, NoProxy string }

// Options describes the bootstrap cluster.
type Options struct {
	Settings settings.Settings
	Proxy    Proxy
	// DockerSocket is the engine's socket, when the machines are containers too.
	DockerSocket string
	// Ports of the node are published on Address, an address of this machine, for bare-metal hosts.
	Address string
	Ports   []int32
}

// Host is a Docker engine that hosts the bootstrap cluster.
type Host struct {
	opts Options
	kind *cluster.Provider
	// isolated is set when this machine has no route to the containers' addresses.
	isolated bool
}

// Connect finds the engine through the docker command, as kind does.
func Connect(ctx context.Context, opts Options) (*Host, error) {
	if len(opts.Ports) > 0 && opts.Address == "" {
		return nil, errors.New("metal3.bootstrap_ip is not set: set it to the address of this machine at which the hosts reach Ironic and the image server")
	}
	engine, err := inspectEngine(ctx)
	if err != nil {
		return nil, fmt.Errorf("the bootstrap cluster needs a Docker engine: %w\nStart one, or add --sandbox to bootstrap simulated machines without it", err)
	}
	if err := engine.suits(ctx, opts); err != nil {
		return nil, err
	}
	return &Host{opts: opts, kind: cluster.NewProvider(cluster.ProviderWithDocker()), isolated: engine.isolated()}, nil
}

func (o Options) config() *v1alpha4.Cluster {
	node := v1alpha4.Node{Role: v1alpha4.ControlPlaneRole, Image: o.Settings.Kind.Image, Labels: map[string]string{ownLabel: "true"}}
	if o.DockerSocket != "" {
		// The Docker provider's manifests mount the socket from this path.
		node.ExtraMounts = []v1alpha4.Mount{{HostPath: o.DockerSocket, ContainerPath: systemSocket}}
	}
	for _, port := range o.Ports {
		node.ExtraPortMappings = append(node.ExtraPortMappings, v1alpha4.PortMapping{
			ListenAddress: o.Address, HostPort: port, ContainerPort: port, Protocol: v1alpha4.PortMappingProtocolTCP,
		})
	}
	config := &v1alpha4.Cluster{
		TypeMeta:   v1alpha4.TypeMeta{APIVersion: "kind.x-k8s.io/v1alpha4", Kind: "Cluster"},
		Name:       o.Settings.Kind.Name,
		Networking: v1alpha4.Networking{PodSubnet: o.Settings.Kind.PodSubnet, ServiceSubnet: o.Settings.Kind.ServiceSubnet},
		Nodes:      []v1alpha4.Node{node},
	}
	if len(o.registryFiles()) > 0 {
		config.ContainerdConfigPatches = []string{fmt.Sprintf("[plugins.\"io.containerd.grpc.v1.cri\".registry]\nconfig_path = %q", hostsDir)}
	}
	return config
}

func (h *Host) name() string { return h.opts.Settings.Kind.Name }

// unfinishedMark names an empty Docker volume that exists while the cluster is
// being created or deleted. A cluster found beside it holds nothing of value.
// Any other may hold the only record of real machines, however broken it looks.
func (h *Host) unfinishedMark() string { return "coppice-unfinished-" + h.name() }

// FindBootstrap returns the bootstrap cluster, or nil if there is none. It
// removes what an interrupted creation or deletion has left.
func (h *Host) FindBootstrap(ctx context.Context) (*rest.Config, error) {
	unfinished, err := listed(ctx, h.unfinishedMark(), "volume", "ls", "--format", "{{.Name}}")
	if err != nil {
		return nil, err
	}
	if unfinished {
		return nil, h.DeleteBootstrap(ctx)
	}
	nodes, err := h.kind.ListNodes(h.name())
	if err != nil || len(nodes) == 0 {
		return nil, describe(err)
	}
	kubeadm, err := docker(ctx, "exec", nodes[0].String(), "cat", "/kind/kubeadm.conf")
	if err != nil {
		return nil, fmt.Errorf("the kind cluster %s does not answer: %w\nIt may hold your machines' objects, so it is kept. Try `docker start %s`", h.name(), err, nodes[0])
	}
	if !strings.Contains(kubeadm, ownLabel) {
		return nil, fmt.Errorf("a kind cluster named %s exists, and coppice did not make it: set another kind.name in coppice.yaml", h.name())
	}
	return h.open(ctx)
}

// CreateBootstrap creates the bootstrap cluster.
func (h *Host) CreateBootstrap(ctx context.Context) (*rest.Config, error) {
	// Marking a cluster that has appeared meanwhile would have the next run delete it.
	if nodes, err := h.kind.ListNodes(h.name()); err != nil {
		return nil, describe(err)
	} else if len(nodes) > 0 {
		return nil, fmt.Errorf("a kind cluster named %s has appeared meanwhile: see whether another bootstrap is running", h.name())
	}
	err := h.whileUnfinished(ctx, func(kubeconfig string) error {
		restore, err := h.opts.Proxy.export()
		if err == nil {
			err = h.kind.Create(h.name(), cluster.CreateWithV1Alpha4Config(h.opts.config()), cluster.CreateWithKubeconfigPath(kubeconfig))
		}
		return errors.Join(withoutProxyLogin(describe(err)), restore())
	})
	if err != nil {
		// kind removes what it could not finish. A mark left behind would condemn the next cluster of that name, whoever makes it.
		if nodes, listErr := h.kind.ListNodes(h.name()); listErr == nil && len(nodes) == 0 {
			_, _ = docker(ctx, "volume", "rm", h.unfinishedMark()) // the next run tries again
		}
		return nil, fmt.Errorf("cannot create the kind cluster %s: %w", h.name(), err)
	}
	return h.open(ctx)
}

// DeleteBootstrap deletes the bootstrap cluster, if there is one.
func (h *Host) DeleteBootstrap(ctx context.Context) error {
	err := h.whileUnfinished(ctx, func(kubeconfig string) error { return describe(h.kind.Delete(h.name(), kubeconfig)) })
	if err != nil {
		return fmt.Errorf("cannot delete the kind cluster %s: %w", h.name(), err)
	}
	return nil
}

// whileUnfinished runs an operation of kind under the mark. It gives it a
// scratch kubeconfig, since kind would otherwise edit the user's own.
func (h *Host) whileUnfinished(ctx context.Context, operation func(kubeconfig string) error) error {
	scratch, err := os.MkdirTemp("", "coppice-kind-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if _, err := docker(ctx, "volume", "create", h.unfinishedMark()); err != nil {
		return err
	}
	// kind takes no context, and a pull of its image may hang. The mark covers what it is left doing.
	done := make(chan error, 1)
	go func() { done <- operation(filepath.Join(scratch, "kubeconfig")) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	_, err = docker(ctx, "volume", "rm", h.unfinishedMark())
	return err
}

func (h *Host) open(ctx context.Context) (*rest.Config, error) {
	if h.opts.Settings.Registry.Local {
		if err := startRegistry(ctx); err != nil {
			return nil, err
		}
		if err := attachRegistry(ctx); err != nil {
			return nil, err
		}
	}
	if err := h.trustRegistry(); err != nil {
		return nil, err
	}
	kubeconfig, err := h.kind.KubeConfig(h.name(), false)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig of the kind cluster %s: %w", h.name(), err)
	}
	return clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
}

// Registry returns the site's registry, having started the container if it is the local one.
func (h *Host) Registry(ctx context.Context) (*registry.Registry, error) {
	if h.opts.Settings.Registry.Local {
		if err := startRegistry(ctx); err != nil {
			return nil, err
		}
	}
	return registry.New(h.opts.Settings.Registry)
}

// Mirror returns the source itself: this machine pulls from where the clusters do.
func (h *Host) Mirror(_ context.Context, source registry.Source) (registry.Source, error) {
	return source, nil
}

// Route makes a new cluster's kubeconfig work from this machine. Where the
// cluster's load balancer is a container that cannot be reached, it points at
// the published port, and checks the certificate against the original address.
func (h *Host) Route(ctx context.Context, clusterName string, kubeconfig []byte) ([]byte, error) {
	if h.opts.DockerSocket == "" || !h.isolated {
		return kubeconfig, nil
	}
	port, err := publishedPort(ctx, clusterName+"-lb", "6443/tcp")
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	for _, c := range config.Clusters {
		server, err := url.Parse(c.Server)
		if err != nil {
			return nil, err
		}
		c.Server, c.TLSServerName = "https://127.0.0.1:"+port, server.Hostname()
	}
	return clientcmd.Write(*config)
}
