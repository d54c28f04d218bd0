// Package controlplane runs real Kubernetes control planes: one etcd for all,
// and an API server and a controller manager for each cluster.
package controlplane

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"

	"coppice.dev/coppice/internal/sandbox/pki"
	"coppice.dev/coppice/internal/sandbox/process"
	"coppice.dev/coppice/internal/sandbox/programs"
)

//go:embed audit.yaml
var auditPolicy string

const controllerManagerKubeconfig = "kube-controller-manager.kubeconfig"

// Host runs control planes on one etcd.
type Host struct {
	group    *process.Group
	programs *programs.Set
	etcdDir  string
	etcdURL  string
}

// NewHost starts etcd in dir, until ctx ends.
func NewHost(ctx context.Context, group *process.Group, ports *process.Ports, set *programs.Set, dir string) (*Host, error) {
	authority, err := pki.NewAuthority("etcd")
	if err != nil {
		return nil, err
	}
	pair, issueErr := authority.Issue("etcd")
	clients, clientsErr := ports.Next()
	peers, peersErr := ports.Next()
	if err := errors.Join(issueErr, clientsErr, peersErr, pair.Save(dir, authority)); err != nil {
		return nil, err
	}
	clientURL, peerURL := "https://"+clients.String(), "https://"+peers.String()
	probe, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: authority.Cert, CertData: pair.Cert, KeyData: pair.Key}})
	if err != nil {
		return nil, err
	}
	err = group.Start(ctx, process.Spec{
		Name: "etcd", Program: set.Etcd, Dir: dir,
		Args: []string{
			"--data-dir=data", "--unsafe-no-fsync", "--heartbeat-interval=20", "--election-timeout=200",
			"--listen-client-urls=" + clientURL, "--advertise-client-urls=" + clientURL,
			"--listen-peer-urls=" + peerURL, "--initial-advertise-peer-urls=" + peerURL, "--initial-cluster=default=" + peerURL,
			"--client-cert-auth", "--trusted-ca-file=ca.crt", "--cert-file=tls.crt", "--key-file=tls.key",
			"--peer-client-cert-auth", "--peer-trusted-ca-file=ca.crt", "--peer-cert-file=tls.crt", "--peer-key-file=tls.key",
		},
		Ready: process.Probe(probe, clientURL+"/health"),
	})
	if err != nil {
		return nil, err
	}
	return &Host{group: group, programs: set, etcdDir: dir, etcdURL: clientURL}, nil
}

// Spec describes one cluster's control plane.
type Spec struct {
	Name      string
	Address   netip.AddrPort
	Authority pki.Pair
	// Dir receives its certificates and logs.
	Dir      string
	AuditLog string
}

func (s Spec) url() string { return "https://" + s.Address.String() }

// Start runs an empty control plane until ctx ends, and returns an administrator's access to it.
func (h *Host) Start(ctx context.Context, spec Spec) (*Access, error) {
	access, err := writeFiles(spec)
	if err != nil {
		return nil, fmt.Errorf("preparing the control plane of %s: %w", spec.Name, err)
	}
	probe, err := rest.HTTPClientFor(access.Config)
	if err != nil {
		return nil, err
	}
	err = h.group.Start(ctx, process.Spec{
		Name: "kube-apiserver", Program: h.programs.APIServer, Dir: spec.Dir,
		Args: []string{
			"--etcd-servers=" + h.etcdURL,
			// A cluster made again under an old name must not find the old data.
			"--etcd-prefix=/" + spec.Name + "-" + rand.Text(),
			"--etcd-cafile=" + filepath.Join(h.etcdDir, "ca.crt"),
			"--etcd-certfile=" + filepath.Join(h.etcdDir, "tls.crt"),
			"--etcd-keyfile=" + filepath.Join(h.etcdDir, "tls.key"),
			"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprintf("--secure-port=%d", spec.Address.Port()),
			"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--client-ca-file=ca.crt",
			"--anonymous-auth=false", "--authorization-mode=RBAC", "--profiling=false",
			"--service-account-key-file=tls.key", "--service-account-signing-key-file=tls.key",
			"--service-account-issuer=" + access.Config.Host,
			"--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=none",
			// Services are reached by their endpoints, of which there are none, and never by a cluster IP.
			"--enable-aggregator-routing",
			// These plugins count on controllers that do not run here.
			"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
			"--allow-privileged",
			"--audit-policy-file=audit.yaml", "--audit-log-path=" + spec.AuditLog, "--audit-log-maxsize=0",
		},
		Ready: process.Probe(probe, access.Config.Host+"/readyz"),
	})
	if err != nil {
		return nil, err
	}
	return access, h.group.Start(ctx, process.Spec{
		Name: "kube-controller-manager", Program: h.programs.ControllerManager, Dir: spec.Dir,
		Args: []string{
			"--kubeconfig=" + controllerManagerKubeconfig, "--use-service-account-credentials",
			"--secure-port=0", "--bind-address=127.0.0.1", "--leader-elect=false",
			"--controllers=garbage-collector-controller,namespace-controller", "--kube-api-qps=200", "--kube-api-burst=400",
		},
	})
}

func writeFiles(spec Spec) (*Access, error) {
	server, serverErr := spec.Authority.Issue("kube-apiserver")
	admin, adminErr := spec.Authority.Kubeconfig(spec.Name, spec.url())
	manager, managerErr := spec.Authority.KubeconfigFor(spec.Name, spec.url(), "system:kube-controller-manager")
	if err := errors.Join(serverErr, adminErr, managerErr); err != nil {
		return nil, err
	}
	if err := server.Save(spec.Dir, spec.Authority); err != nil {
		return nil, err
	}
	access, err := spec.access("kubeconfig", admin)
	return access, errors.Join(
		err,
		os.WriteFile(filepath.Join(spec.Dir, controllerManagerKubeconfig), manager, 0o600),
		os.WriteFile(filepath.Join(spec.Dir, "audit.yaml"), []byte(auditPolicy), 0o600),
		os.MkdirAll(filepath.Dir(spec.AuditLog), 0o700),
	)
}
