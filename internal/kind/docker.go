package kind

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"coppice.dev/coppice/internal/settings"
)

const (
	// network is where kind and the Docker provider put their containers.
	network       = "kind"
	registryImage = "registry:3.0.0"
)

// docker runs the docker command and returns its output.
func docker(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if message := strings.TrimSpace(stderr.String()); err != nil && message != "" {
		err = errors.New(message)
	}
	if err != nil {
		return "", fmt.Errorf("docker %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

// listed reports whether a docker command prints the word.
func listed(ctx context.Context, word string, args ...string) (bool, error) {
	out, err := docker(ctx, args...)
	return slices.Contains(strings.Fields(out), word), err
}

// describe adds the last lines of a failed command's output to an error of kind, which leaves them out.
func describe(err error) error {
	run := kindexec.RunErrorForError(err)
	if run == nil {
		return err
	}
	lines := strings.Split(strings.TrimSpace(string(run.Output)), "\n")
	return fmt.Errorf("%w\n%s", err, strings.Join(lines[max(0, len(lines)-10):], "\n"))
}

// inspectEngine reports whether the engine keeps its networks in a virtual
// machine or a user namespace, where this machine cannot reach them.
func inspectEngine(ctx context.Context) (isolated bool, err error) {
	out, err := docker(ctx, "info", "--format", "{{json .}}")
	if err != nil {
		return false, err
	}
	var info struct {
		OperatingSystem string
		SecurityOptions []string
		ServerErrors    []string
	}
	if err := json.Unmarshal([]byte(out), &info); err != nil {
		return false, fmt.Errorf("docker info: %w", err)
	}
	// Some versions of the command succeed without an engine.
	if len(info.ServerErrors) > 0 {
		return false, fmt.Errorf("docker info: %s", info.ServerErrors[0])
	}
	return runtime.GOOS != "linux" || strings.Contains(info.OperatingSystem, "Docker Desktop") ||
		slices.Contains(info.SecurityOptions, "name=rootless"), nil
}

func publishedPort(ctx context.Context, container, port string) (string, error) {
	out, err := docker(ctx, "port", container, port)
	if err != nil {
		return "", err
	}
	address, _, _ := strings.Cut(out, "\n")
	_, published, err := net.SplitHostPort(address)
	if err != nil {
		return "", fmt.Errorf("the container %s does not publish %s: %w", container, port, err)
	}
	return published, nil
}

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
