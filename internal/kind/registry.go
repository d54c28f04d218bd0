package kind

import (
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	"coppice.dev/coppice/internal/settings"
)

const (
	registryImage = "registry:3.0.0"
	// hostsDir is where the node's containerd finds how to reach each registry.
	hostsDir = "/etc/containerd/certs.d"
)

// startRegistry runs the registry container. It outlives the bootstrap
// cluster, since the management cluster goes on pulling from it.
func startRegistry(ctx context.Context) error {
	const name = settings.LocalRegistryHost
	exists, err := listed(ctx, name, "ps", "--all", "--format", "{{.Names}}")
	if err != nil {
		return err
	}
	if exists {
		_, err = docker(ctx, "start", name)
	} else {
		_, port, _ := strings.Cut(settings.LocalRegistryPull, ":")
		_, err = docker(ctx, "run", "--detach", "--name", name, "--restart", "always",
			"--publish", settings.LocalRegistryPush+":"+port, "--volume", name+":/var/lib/registry", registryImage)
	}
	if err != nil {
		return fmt.Errorf("cannot start the registry container: %w", err)
	}
	return awaitRegistry(ctx)
}

// awaitRegistry asks from inside the container: Docker accepts connections on
// a published port before anything listens behind it.
func awaitRegistry(ctx context.Context) error {
	_, port, _ := strings.Cut(settings.LocalRegistryPull, ":")
	var last error
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
		_, last = docker(ctx, "exec", settings.LocalRegistryHost, "wget", "-q", "-Y", "off", "-O", "/dev/null", "http://127.0.0.1:"+port+"/v2/")
		return last == nil, nil
	}); err != nil {
		return fmt.Errorf("the registry container does not answer: %w", last)
	}
	return nil
}

// attachRegistry lets the clusters reach the registry by name. The network exists once kind has run.
func attachRegistry(ctx context.Context) error {
	const name = settings.LocalRegistryHost
	attached, err := listed(ctx, network, "inspect", "--format", "{{range $name, $_ := .NetworkSettings.Networks}}{{$name}} {{end}}", name)
	if err == nil && !attached {
		_, err = docker(ctx, "network", "connect", network, name)
	}
	if err != nil {
		return fmt.Errorf("cannot connect the registry container to the network %s: %w", network, err)
	}
	return nil
}

// registryFiles returns what the node needs to pull the image server's image from
// the site's registry, by path. One with a public authority needs nothing.
func (o Options) registryFiles() map[string]string {
	r := o.Settings.Registry
	host, _, _ := strings.Cut(r.Pull, "/")
	hosts, ca := path.Join(hostsDir, host, "hosts.toml"), path.Join(hostsDir, host, "ca.crt")
	switch {
	case len(o.Ports) == 0:
	case r.PlainHTTP:
		return map[string]string{hosts: fmt.Sprintf("[host.%q]\n", "http://"+host)}
	case r.CA != "":
		return map[string]string{hosts: fmt.Sprintf("[host.%q]\nca = %q\n", "https://"+host, ca), ca: r.CA}
	}
	return nil
}

func (h *Host) trustRegistry() error {
	nodes, err := h.kind.ListNodes(h.name())
	for _, node := range nodes {
		for file, content := range h.opts.registryFiles() {
			if err := nodeutils.WriteFile(node, file, content); err != nil {
				return fmt.Errorf("cannot tell kind's node how to reach the registry: %w", describe(err))
			}
		}
	}
	return describe(err)
}
