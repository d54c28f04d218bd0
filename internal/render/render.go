// Package render turns a site into its clusters' releases. It is a pure
// function of the site: no network, no clock and no randomness.
package render

import (
	"cmp"
	"fmt"
	"net"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/version"

	"coppice.dev/coppice/internal/catalog"
	"coppice.dev/coppice/internal/cluster"
	"coppice.dev/coppice/internal/cluster/ck8s"
	"coppice.dev/coppice/internal/cluster/docker"
	"coppice.dev/coppice/internal/cluster/kubeadm"
	"coppice.dev/coppice/internal/cluster/metal3"
	"coppice.dev/coppice/internal/cluster/openstack"
	"coppice.dev/coppice/internal/cluster/rke2"
	"coppice.dev/coppice/internal/gotpl"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/settings"
	"coppice.dev/coppice/internal/site"
	"coppice.dev/coppice/internal/values"
)

// Providers are those that the compiler has.
func Providers() cluster.Providers {
	return cluster.Providers{
		Infrastructure: map[string]cluster.Infrastructure{"capd": docker.Provider{}, "capm3": metal3.Provider{}, "capo": openstack.Provider{}},
		Bootstrap:      map[string]cluster.Bootstrap{"cabpk": kubeadm.Provider{}, "cabpr": rke2.Provider{}, "cabpck": ck8s.Provider{}},
	}
}

// Site is a site, rendered.
type Site struct {
	// Dir is the site's directory, as an absolute path.
	Dir string
	// Settings has the default registry filled in, if the site has one.
	Settings settings.Settings
	// Clusters has the management cluster first.
	Clusters []*Cluster

	base   *catalog.Base
	engine *gotpl.Engine
	// inherited is the layer that workload clusters get from the management cluster.
	inherited *values.Node
	workloads []*site.Cluster
	// past is Options.Past.
	past bool
}

// Cluster is one cluster, rendered.
type Cluster struct {
	Name, Namespace   string
	KubernetesVersion string
	Providers         cluster.ProviderNames
	// Layers are the cluster's values, lowest first, and Values is their merge. Templates are not evaluated in either.
	Layers []*values.Node
	Values *values.Node
	// Release is for the management or the workload context.
	Release *release.Release
	// Unbootable says why no real machine would boot from Release, if only the sandbox's do.
	Unbootable error

	// Bootstrap is the release for kind. It and the rest are only set on the management cluster.
	Bootstrap *release.Release
	// Proxy is for kind's own nodes.
	Proxy Proxy
	// DockerSocket is the socket to mount in kind, if a provider there needs one.
	DockerSocket string
	// BootstrapIP is metal3.bootstrap_ip, where kind must publish Ironic and the image
	// server. A real bootstrap of a Metal3 cluster needs it. While it is empty,
	// Bootstrap has an address that leads nowhere.
	BootstrapIP string

	site     *Site
	input    *site.Cluster
	workload bool
	claims   []cluster.Claim
	standIns *release.StandIns
	// unsalted is the cluster as the site gives it, if this is a copy with a salt that coppice made.
	unsalted *Cluster
}

// Proxy is the content of the proxy variables. It may hold a password.
type Proxy struct{ HTTP, HTTPS, NoProxy string }

// renderSite renders a site's clusters. The result is only whole if no problem is recorded.
func renderSite(input *site.Site, deferred bool, problems *values.Problems) (*Site, error) {
	base, err := catalog.LoadBase()
	if err != nil {
		return nil, err
	}
	s := &Site{Dir: input.Dir, Settings: input.Settings, base: base, workloads: input.Workloads, engine: &gotpl.Engine{}}
	management := s.newCluster(input.Management, false)
	if s.Settings.Registry.Push == "" && management.Value("cluster", "capi_providers", "infra_provider").AsText() == "capd" {
		s.Settings.Registry = settings.Registry{Push: settings.LocalRegistryPush, Pull: settings.LocalRegistryPull, PlainHTTP: true, Direct: true, Local: true, Git: s.Settings.Registry.Git}
	}
	management.render(problems)

	s.Clusters = append(s.Clusters, management)
	found := make([]values.Problems, len(input.Workloads))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, workload := range input.Workloads {
		c := s.newCluster(workload, true)
		if s.Clusters = append(s.Clusters, c); deferred {
			continue
		}
		group.Go(func() error {
			c.render(&found[i])
			return nil
		})
	}
	err = group.Wait()
	for i := range found {
		problems.Add(found[i].All()...)
	}
	s.checkFleet(problems)
	s.checkClaims(problems)
	return s, err
}

func (s *Site) newCluster(input *site.Cluster, workload bool) *Cluster {
	layers := []*values.Node{s.base.Defaults(workload, input.Sylva)}
	if workload && s.inherited != nil {
		layers = append(layers, s.inherited)
	}
	layers = append(layers, input.Layers...)
	return &Cluster{
		Namespace: input.Namespace, Layers: layers, Values: values.Merge(layers...),
		site: s, input: input, workload: workload, standIns: &release.StandIns{},
	}
}

// catalog resolves values as this cluster's.
func (c *Cluster) catalog(tree *values.Node, problems *values.Problems) *catalog.Catalog {
	return catalog.New(c.catalogInput(tree, problems))
}

func (c *Cluster) catalogInput(tree *values.Node, problems *values.Problems) catalog.Input {
	s := c.site
	in := catalog.Input{
		Values: tree, Namespace: c.Namespace, Workload: c.workload, Home: c.input.Home, StandIns: c.standIns,
		KindRanges: []string{s.Settings.Kind.PodSubnet, s.Settings.Kind.ServiceSubnet},
		Registry:   s.Settings.Registry, Providers: Providers(), Engine: cmp.Or(s.engine, &gotpl.Engine{}), Problems: problems,
	}
	if s.Settings.Registry.Direct && !c.workload {
		host, _, _ := strings.Cut(s.Settings.Registry.Pull, "/")
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
		in.Direct = []string{host}
	}
	return in
}

// Value returns one of the cluster's values with its templates evaluated, or nil.
func (c *Cluster) Value(path ...string) *values.Node {
	return c.catalog(c.Values, &values.Problems{}).Value(path...)
}

func (c *Cluster) render(problems *values.Problems) {
	if c.input.Incomplete {
		return
	}
	units := c.catalog(c.Values, problems)
	spec := units.Cluster.Spec
	c.Name, c.KubernetesVersion, c.Providers = spec.Name, spec.KubernetesVersion, spec.Providers
	c.Unbootable, c.claims = units.Cluster.Unbootable, units.Claims()
	if c.workload {
		c.Release = units.Release(release.Workload)
		c.checkRequests(units, problems)
		return
	}
	c.BootstrapIP = units.Values.Metal3.BootstrapIP
	if c.site.inherited == nil {
		c.site.inherited = units.Inheritance()
	}
	units.Manages(c.site.workloadAddresses)
	c.Release, c.Bootstrap = units.Release(release.Management), units.Release(release.Bootstrap)
	c.checkRequests(units, problems)
	p := units.KindProxy()
	c.Proxy = Proxy{HTTP: p.HTTP.Value, HTTPS: p.HTTPS.Value, NoProxy: p.NoProxy.Value}
	if _, ok := c.Bootstrap.Unit("capd"); ok {
		c.DockerSocket = spec.Docker.HostSocket
	}
	if err := c.TooOld(); err != nil {
		at := units.Value("cluster", "k8s_version").Where()
		if at.BuiltIn() {
			at = c.input.Home
		}
		problems.Warnf(at, "A real bootstrap refuses it. Offline commands and the sandbox work.", "%v", err)
	}
}

// Rendered returns the cluster with its release. If that was deferred, it
// renders a copy, so that the objects are freed once the caller is done.
func (c *Cluster) Rendered() (*Cluster, error) {
	if c.Release != nil {
		return c, nil
	}
	var problems values.Problems
	rendered := *c
	rendered.render(&problems)
	return &rendered, c.site.mistakes(&problems)
}

// TooOld returns an error if the cluster's Kubernetes cannot run Flux and Cluster API.
func (c *Cluster) TooOld() error {
	if v, err := version.ParseSemantic(c.KubernetesVersion); err == nil && v.LessThan(version.MajorMinor(1, 33)) {
		return fmt.Errorf("cluster.k8s_version is %s, and Flux and Cluster API need 1.33 or later on the management cluster", c.KubernetesVersion)
	}
	return nil
}

// Management returns the management cluster.
func (s *Site) Management() *Cluster { return s.Clusters[0] }

// Find returns the cluster with this name or directory. No name means the management cluster.
func (s *Site) Find(name string) (*Cluster, error) {
	return site.Find(s.Clusters, name, func(c *Cluster) (string, string) { return c.Name, c.Namespace })
}

// Origin is where Flux pulls the site's releases from.
func (s *Site) Origin() release.Origin { return release.OriginOf(s.Settings.Registry) }
