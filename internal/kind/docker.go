package kind

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"time"

	kindexec "sigs.k8s.io/kind/pkg/exec"
)

// network is where kind and the Docker provider put their containers.
const network = "kind"

// docker runs the docker command and returns its output.
func docker(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	out, err := cmd.Output()
	if message := strings.TrimSpace(stderr.String()); err != nil && message != "" {
		err = errors.New(message)
	}
	if err != nil {
		return "", fmt.Errorf("docker %s: %w", args[0], cmp.Or(context.Cause(ctx), err))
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
