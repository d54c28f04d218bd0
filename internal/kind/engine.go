package kind

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"
)

const (
	// maxName leaves room for -control-plane in the node's host name.
	maxName = 63 - len("-control-plane")
	// systemSocket is that of an engine run by root.
	systemSocket    = "/var/run/docker.sock"
	networkVariable = "KIND_EXPERIMENTAL_DOCKER_NETWORK"
)

// engine is what the docker command says of the engine.
type engine struct {
	ServerVersion, CgroupVersion, OperatingSystem string
	SecurityOptions, ServerErrors                 []string

	// endpoint is as in DOCKER_HOST, or empty if the command does not tell.
	endpoint string
}

func inspectEngine(ctx context.Context) (e engine, err error) {
	// A paused Docker Desktop takes the connection, and never answers.
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("no answer within a minute"))
	defer cancel()
	out, err := docker(ctx, "info", "--format", "{{json .}}")
	if err != nil {
		return e, err
	}
	if err := json.Unmarshal([]byte(out), &e); err != nil {
		return e, fmt.Errorf("docker info: %w", err)
	}
	// Some versions of the command succeed without an engine.
	if len(e.ServerErrors) > 0 {
		return e, fmt.Errorf("docker info: %s", e.ServerErrors[0])
	}
	e.endpoint, _ = docker(ctx, "context", "inspect", "--format", "{{.Endpoints.docker.Host}}") // it only serves to refuse early
	return e, nil
}

func (e engine) rootless() bool { return slices.Contains(e.SecurityOptions, "name=rootless") }

// isolated reports whether the engine keeps its networks in a virtual machine
// or a user namespace, where this machine cannot reach them.
func (e engine) isolated() bool {
	return runtime.GOOS != "linux" || strings.Contains(e.OperatingSystem, "Docker Desktop") || e.rootless() || strings.HasPrefix(e.endpoint, "tcp://")
}

// suits returns what would make a bootstrap fail on this engine, minutes later and without naming the cause.
func (e engine) suits(ctx context.Context, opts Options) error {
	var errs []error
	refuse := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }
	release, _, _ := strings.Cut(e.ServerVersion, "-")
	if version, err := semver.ParseTolerant(release); err == nil && version.LT(semver.Version{Major: 20, Minor: 10}) {
		refuse("kind needs Docker 20.10 or later, and the engine is %s: upgrade it", e.ServerVersion)
	}
	if e.CgroupVersion == "1" && opts.Settings.Kind.Image == "" {
		refuse("the engine uses cgroup v1, on which the kubelet of kind's own image does not start: switch to cgroup v2, or set kind.image in coppice.yaml to a kindest/node of Kubernetes 1.33 or 1.34")
	}
	if address, err := url.Parse(e.endpoint); err == nil && (address.Scheme == "tcp" || address.Scheme == "ssh") && !isThisMachine(ctx, address.Hostname()) {
		refuse("the engine is on %s, and kind's API listens only on the engine's own loopback: run coppice there, or choose another engine with DOCKER_HOST or `docker context use`", address.Hostname())
	}
	if socket, ok := strings.CutPrefix(e.endpoint, "unix://"); ok && runtime.GOOS == "linux" && e.rootless() && opts.DockerSocket == systemSocket && !sameFile(socket, systemSocket) {
		refuse("the engine is rootless, so %s is not its socket: set cluster.capd.docker_host_socket to %s", systemSocket, socket)
	}
	if own := os.Getenv(networkVariable); own != "" && own != network && opts.DockerSocket != "" {
		refuse("%s would keep the bootstrap cluster off the network %s, where the Docker provider puts its machines: unset it", networkVariable, network)
	}
	if len(opts.Settings.Kind.Name) > maxName {
		refuse("kind.name in coppice.yaml is too long for a node's name: keep it to %d characters", maxName)
	}
	return errors.Join(errs...)
}

// isThisMachine gives a name that does not resolve, such as one of ssh's aliases, the benefit of the doubt.
func isThisMachine(ctx context.Context, host string) bool {
	addresses, lookupErr := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	own, err := net.InterfaceAddrs()
	return lookupErr != nil || err != nil || slices.ContainsFunc(addresses, func(address netip.Addr) bool {
		return address.IsLoopback() || address.Unmap().IsUnspecified() ||
			slices.ContainsFunc(own, func(a net.Addr) bool { return strings.HasPrefix(a.String(), address.Unmap().String()+"/") })
	})
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
