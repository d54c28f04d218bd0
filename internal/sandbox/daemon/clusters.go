package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/control"
	"coppice.dev/coppice/internal/sandbox/controlplane"
	"coppice.dev/coppice/internal/sandbox/pki"
	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
)

// cluster has an address from the moment it is asked for, and an API server once it is booted.
type cluster struct {
	key     client.ObjectKey
	address netip.AddrPort
	// endpoint is where its objects first said that it is. It is never contacted.
	endpoint clusterv1.APIEndpoint
	life     context.Context
	stop     context.CancelFunc

	booting sync.Mutex
	api     atomic.Pointer[api]
}

// api is a cluster's running API server, as its administrator reaches it.
type api struct {
	simulator.Cluster
	access    *controlplane.Access
	authority pki.Pair
	dir       string
}

func (c *cluster) client() client.Client {
	if c == nil || c.api.Load() == nil {
		return nil
	}
	return c.api.Load().Client
}

func (c *cluster) kubeconfig() string {
	if c == nil || c.api.Load() == nil {
		return ""
	}
	return string(c.api.Load().access.Kubeconfig)
}

func (d *daemon) cluster(key client.ObjectKey) *cluster {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.clusters[key]
}

func (d *daemon) clusterAt(url string) *cluster {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.clusters {
		if url == "https://"+c.address.String() {
			return c
		}
	}
	return nil
}

// locate returns the URL of the API server that the objects of a namespace place at url, or "".
func (d *daemon) locate(namespace, url string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, c := range d.clusters {
		if key.Namespace == namespace && c.endpoint.IsValid() && url == "https://"+c.endpoint.String() {
			return "https://" + c.address.String()
		}
	}
	return ""
}

func (d *daemon) reserve(key client.ObjectKey, endpoint clusterv1.APIEndpoint) (*cluster, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.clusters[key]; c != nil {
		return c, nil
	}
	for other, c := range d.clusters {
		if endpoint.IsValid() && c.endpoint == endpoint && other.Namespace == key.Namespace {
			return nil, simulator.Pendingf("cluster %s has the endpoint %s already", other, endpoint)
		}
	}
	address, err := d.ports.Next()
	if err != nil {
		return nil, err
	}
	c := &cluster{key: key, address: address, endpoint: endpoint}
	c.life, c.stop = context.WithCancel(d.life)
	d.clusters[key] = c
	return c, nil
}

// remove stops a cluster's processes. Its logs stay.
func (d *daemon) remove(key client.ObjectKey) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.clusters[key]; c != nil {
		c.stop()
		delete(d.clusters, key)
	}
}

// boot starts a cluster's API server, and with it admission and the simulation of its pods.
func (d *daemon) boot(c *cluster, authority pki.Pair) (err error) {
	c.booting.Lock()
	defer c.booting.Unlock()
	if running := c.api.Load(); running != nil {
		if !bytes.Equal(running.authority.Cert, authority.Cert) {
			return fmt.Errorf("a cluster %s already runs, under another certificate authority: run `coppice sandbox down` to start again", c.key)
		}
		return nil
	}
	ctx, cancel := context.WithCancel(c.life)
	defer func() {
		if err != nil {
			cancel()
		}
	}()
	a := &api{authority: authority, dir: filepath.Join(d.state, "clusters", c.key.Namespace, c.key.Name)}
	a.access, err = d.host.Start(ctx, controlplane.Spec{
		Name: c.key.Name, Address: c.address, Authority: authority, Dir: a.dir, AuditLog: control.AuditLog(d.state, c.key.Name),
	})
	if err != nil {
		return err
	}
	if a.Cluster, err = simulator.Connect(a.access.Config); err != nil {
		return err
	}
	if err := simulator.Apply(ctx, a.Client, d.admission); err != nil {
		return err
	}
	runnable := images{daemon: d, cluster: c, api: a}
	simulatePods := runnable.as("deployment-controller", func(ctx context.Context, own identity) error {
		return pods.Start(ctx, own.Cluster, runnable.programs())
	})
	if err := simulatePods(ctx, metav1.NamespaceSystem); err != nil {
		return err
	}
	c.api.Store(a)
	return nil
}

// electManagement makes key the management cluster, unless one exists.
func (d *daemon) electManagement(key client.ObjectKey) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.clusters[d.management] != nil {
		return nil
	}
	d.management = key
	link := control.AuditLog(d.state, control.ManagementCluster)
	return errors.Join(os.RemoveAll(link), os.Symlink(filepath.Base(control.AuditLog(d.state, key.Name)), link))
}

// kubeconfig takes a role, a Cluster's name, or its namespace and name.
func (d *daemon) kubeconfig(name string) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var matches []*cluster
	var known []string
	for key, c := range d.clusters {
		known = append(known, strings.TrimPrefix(key.String(), "/"))
		if name == key.Name || name == key.String() || (name == control.ManagementCluster && key == d.management) {
			matches = append(matches, c)
		}
	}
	slices.Sort(known)
	switch {
	case len(matches) == 1 && matches[0].kubeconfig() != "":
		return matches[0].kubeconfig(), nil
	case len(matches) == 1:
		return "", fmt.Errorf("cluster %s has no API server yet: its first machine has not booted", matches[0].key.Name)
	case len(matches) > 1:
		return "", fmt.Errorf("several clusters are named %s: give one of %s", name, strings.Join(known, ", "))
	case name == control.ManagementCluster:
		return "", errors.New("the sandbox has no management cluster: create one with `coppice bootstrap SITE --sandbox`")
	case len(known) == 0:
		return "", fmt.Errorf("the sandbox has no cluster %s, nor any other", name)
	}
	return "", fmt.Errorf("the sandbox has no cluster %s: it has %s", name, strings.Join(known, ", "))
}

// controlPlanes is the daemon as the infrastructure providers of one cluster see it.
type controlPlanes struct {
	daemon  *daemon
	manager client.ObjectKey
}

func (p controlPlanes) Reserve(key client.ObjectKey, endpoint clusterv1.APIEndpoint) (netip.AddrPort, error) {
	c, err := p.daemon.reserve(key, endpoint)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if p.manager == bootstrapKey() {
		err = p.daemon.electManagement(key)
	}
	return c.address, err
}

func (p controlPlanes) Boot(key client.ObjectKey, authority pki.Pair) error {
	c := p.daemon.cluster(key)
	if c == nil {
		return simulator.Pending("the cluster has no address yet")
	}
	return p.daemon.boot(c, authority)
}

func (p controlPlanes) Client(key client.ObjectKey) client.Client {
	return p.daemon.cluster(key).client()
}

func (p controlPlanes) Remove(key client.ObjectKey) { p.daemon.remove(key) }
