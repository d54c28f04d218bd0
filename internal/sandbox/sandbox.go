// Package sandbox runs the whole cluster lifecycle on one machine, with no
// Docker and no cloud: real API servers, Flux and Cluster API as processes on
// loopback, and simulated machines. A daemon owns all of it; this package
// starts the daemon, stops it and talks to it.
package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"coppice.dev/coppice/internal/sandbox/control"
	"coppice.dev/coppice/internal/settings"
)

const homeVariable = "COPPICE_HOME"

// ErrNotRunning is returned by calls that need a sandbox that is up.
var ErrNotRunning = errors.New("the sandbox is not running: start it with `coppice sandbox up`")

// Home returns the directory of coppice's state: $COPPICE_HOME, or else
// coppice in the user's state directory.
func Home() (string, error) {
	if home := os.Getenv(homeVariable); home != "" {
		return filepath.Abs(home)
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "coppice"), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no directory for coppice's state: %w: set %s", err, homeVariable)
	}
	return filepath.Join(user, ".local", "state", "coppice"), nil
}

// Sandbox is a handle on the sandbox of one home, running or not.
//
// Methods that take a cluster accept "" for the management cluster,
// "bootstrap" for the bootstrap cluster, or the name of a Cluster.
type Sandbox struct {
	home string
}

// Open returns the sandbox of home. It starts nothing.
func Open(home string) *Sandbox { return &Sandbox{home: home} }

// path names a file of the state that Down removes.
func (s *Sandbox) path(name string) string { return filepath.Join(s.home, "sandbox", name) }

func (s *Sandbox) client() (*control.Client, error) {
	if !s.Running() {
		return nil, ErrNotRunning
	}
	client, err := control.Dial(s.path(controlFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotRunning
	}
	return client, err
}

func (s *Sandbox) call(ctx context.Context, op control.Operation, request control.Request) (string, error) {
	client, err := s.client()
	if err != nil {
		return "", err
	}
	return client.Call(ctx, op, request)
}

func (s *Sandbox) kubeconfig(ctx context.Context, op control.Operation, cluster string) ([]byte, error) {
	kubeconfig, err := s.call(ctx, op, control.Request{Cluster: cluster})
	if err != nil || kubeconfig == "" {
		return nil, err
	}
	return []byte(kubeconfig), nil
}

// FindBootstrap returns the kubeconfig of the bootstrap cluster, if there is one.
func (s *Sandbox) FindBootstrap(ctx context.Context) (kubeconfig []byte, found bool, err error) {
	kubeconfig, err = s.kubeconfig(ctx, control.FindBootstrap, "")
	return kubeconfig, kubeconfig != nil, err
}

// CreateBootstrap starts the stand-in for kind, unless it is there already,
// and returns its kubeconfig.
func (s *Sandbox) CreateBootstrap(ctx context.Context) ([]byte, error) {
	return s.kubeconfig(ctx, control.CreateBootstrap, "")
}

// DeleteBootstrap removes the bootstrap cluster, if there is one. The clusters
// that it created keep running.
func (s *Sandbox) DeleteBootstrap(ctx context.Context) error {
	_, err := s.call(ctx, control.DeleteBootstrap, control.Request{})
	return err
}

// Kubeconfig returns an administrator's kubeconfig for a cluster. The
// management cluster is the one that was created from the bootstrap cluster.
func (s *Sandbox) Kubeconfig(ctx context.Context, cluster string) ([]byte, error) {
	return s.kubeconfig(ctx, control.Kubeconfig, cluster)
}

// ManagementKubeconfigPath is where a caller may save the management cluster's
// kubeconfig. Down removes it.
func (s *Sandbox) ManagementKubeconfigPath() string { return s.path("management.kubeconfig") }

// Registry returns the sandbox's OCI registry and Git repository, with their credentials.
func (s *Sandbox) Registry(ctx context.Context) (registry settings.Registry, err error) {
	encoded, err := s.call(ctx, control.Registry, control.Request{})
	if err == nil {
		err = json.Unmarshal([]byte(encoded), &registry)
	}
	return registry, err
}

// Mirror returns an oci:// URL on the sandbox's registry that serves, under
// tag, a stand-in for the third-party artifact at url.
func (s *Sandbox) Mirror(ctx context.Context, url, tag string) (string, error) {
	return s.call(ctx, control.Mirror, control.Request{URL: url, Tag: tag})
}

// AuditLog returns the path of a cluster's audit log, one JSON event a line.
// It records writes to Machines, Kustomizations and Flux's Deployments, dry
// runs included, and outlives the cluster until Down.
func (s *Sandbox) AuditLog(cluster string) string {
	return control.AuditLog(s.path(""), cluster)
}

// UseCRDs makes the simulated kinds take their schemas from the CRDs under
// dir, until Down. It must come before the first cluster.
func (s *Sandbox) UseCRDs(ctx context.Context, dir string) error {
	dir, err := filepath.Abs(dir)
	if err == nil {
		_, err = s.call(ctx, control.UseCRDs, control.Request{Dir: dir})
	}
	return err
}

// Provisionings counts how often each simulated host was given an image, and
// each OpenStack resource created. A key is KIND/NAMESPACE/NAME.
func (s *Sandbox) Provisionings(ctx context.Context) (counts map[string]int, err error) {
	encoded, err := s.call(ctx, control.Provisionings, control.Request{})
	if err == nil {
		err = json.Unmarshal([]byte(encoded), &counts)
	}
	return counts, err
}
