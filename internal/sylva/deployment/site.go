package deployment

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/settings"
	"coppice.dev/coppice/internal/site"
	"coppice.dev/coppice/internal/values"
)

// Lookup finds objects in a cluster, as Helm's lookup does. Its results are never modified.
type Lookup = func(apiVersion, kind, namespace, name string) (map[string]any, error)

// Options says what to read beside a site's directory.
type Options struct {
	// Workloads are directories of workload clusters kept elsewhere.
	Workloads []string
	// Files and Sets are -f and --set. They apply to each of Clusters, or to the management cluster.
	Files, Sets []string
	Clusters    site.Selection
	// Trace is only set for a side of a plan that needs no cluster.
	Trace *site.Trace
	// Facts are those of the management cluster, or of kind for the bootstrap context. They may be nil.
	Facts Lookup
}

// Site is a site, rendered with Sylva's chart.
type Site struct {
	Catalog  *Catalog
	Settings settings.Settings
	// Clusters has the management cluster first.
	Clusters []*Cluster
	// Facts is never nil.
	Facts Lookup
	// left is what an earlier release has left, for the chart to look up. Only one cluster's view of the site has it.
	left helm.Facts
}

// Cluster is one cluster of a site.
type Cluster struct {
	Name, Namespace string
	// Values is the merge of the user's layers, with the image lock.
	Values *values.Node
	// Release is for the management or the workload context.
	Release *Release
	// Refusal is set if the chart refuses to go from the old side to these values. Release is then the old side's.
	Refusal *values.Problem
	site    *Site
	input   *site.Cluster
}

// Load reads and renders a site. It returns the warnings even beside an error, which holds every mistake that was found.
func Load(ctx context.Context, dir string, catalog *Catalog, opts Options) (s *Site, warnings []*values.Problem, err error) {
	var problems values.Problems
	input, err := site.Load(ctx, dir, site.Options{Workloads: opts.Workloads, Trace: opts.Trace, AsSylva: true}, &problems)
	if err != nil {
		return nil, nil, err
	}
	s = &Site{Catalog: catalog, Settings: input.Settings, Facts: opts.Facts}
	if s.Facts == nil {
		s.Facts = helm.Facts{}.Lookup
	}
	for _, in := range append([]*site.Cluster{input.Management}, input.Workloads...) {
		c := &Cluster{Namespace: in.Namespace, site: s, input: in}
		c.Name = values.Merge(in.Layers...).At("cluster", "name").AsText()
		s.Clusters = append(s.Clusters, c)
	}
	if m := s.Management(); m.Name == "" {
		m.Name = release.Text(catalog.Chart.Defaults, "cluster", "name")
	}
	if len(opts.Files)+len(opts.Sets) > 0 {
		targets, err := s.Select(opts.Clusters)
		if err != nil {
			return nil, nil, cmp.Or(problems.Err(), err)
		}
		if len(opts.Clusters) == 0 {
			targets = targets[:1]
		}
		for _, target := range targets {
			target.input.Override(ctx, dir, opts.Files, opts.Sets, &problems)
		}
	}
	if err := s.render(&problems); err != nil {
		return nil, nil, err
	}
	warnings = slices.DeleteFunc(problems.All(), func(p *values.Problem) bool { return !p.Warning })
	if err := problems.Err(); err != nil {
		return nil, warnings, err
	}
	return s, warnings, nil
}

func (s *Site) render(problems *values.Problems) error {
	if err := s.Management().render(problems); err != nil || s.Management().Release == nil {
		return err
	}
	found := make([]values.Problems, len(s.Clusters))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, c := range s.Clusters[1:] {
		group.Go(func() error { return c.render(&found[i]) })
	}
	err := group.Wait()
	for i := range found {
		problems.Add(found[i].All()...)
	}
	return err
}

// render records the mistakes in a cluster's values. Its error is for anything else.
func (c *Cluster) render(problems *values.Problems) (err error) {
	if c.Values = values.Merge(c.input.Layers...); c.input.Incomplete {
		return nil
	}
	if c.Values, err = c.withClusterValues(c.Values); err != nil {
		return err
	}
	c.Release, err = c.renderWithStandIns()
	if err := c.report(err, false, problems); err != nil {
		return err
	}
	if c.checkKeys(problems); c.Release != nil {
		c.Name = c.Release.Name()
	}
	return nil
}

// Bootstrap renders the management cluster for the bootstrap context.
func (c *Cluster) Bootstrap() (*Release, error) {
	if c.IsWorkload() {
		return nil, fmt.Errorf("%s is a workload cluster, and only the management cluster has a bootstrap context", c.Name)
	}
	var problems values.Problems
	r, err := c.Render(Variation{Bootstrap: true})
	err = c.report(err, true, &problems)
	return r, cmp.Or(err, problems.Err())
}

// Management returns the management cluster.
func (s *Site) Management() *Cluster { return s.Clusters[0] }

// Find returns the cluster with this name or directory. No name means the management cluster.
func (s *Site) Find(name string) (*Cluster, error) {
	return site.Find(s.Clusters, name, func(c *Cluster) (string, string) { return c.Name, c.Namespace })
}

// Select returns the selected clusters.
func (s *Site) Select(selection site.Selection) ([]*Cluster, error) {
	return site.Select(s.Clusters, selection, func(c *Cluster) (string, string) { return c.Name, c.Namespace })
}

// IsWorkload reports whether the cluster is not the management cluster.
func (c *Cluster) IsWorkload() bool { return c != c.site.Management() }

// files returns the files of values that the cluster starts from. One outside the chart has its path in the checkout, from /.
func (c *Cluster) files(bootstrap bool) (files []string) {
	for _, name := range c.input.ChartFiles {
		if dir := path.Dir(path.Clean(name)); dir == "." && c.input.ChartPath == "" || dir == cmp.Or(c.input.ChartPath, chartDir) {
			files = append(files, path.Base(name))
		} else {
			files = append(files, path.Join("/", name))
		}
	}
	if files == nil && c.IsWorkload() {
		files = []string{defaultsFile, "workload-cluster.values.yaml"}
	} else if files == nil {
		files = []string{defaultsFile, "management.values.yaml"}
	}
	if i := slices.Index(files, ociFile); bootstrap && i >= 0 {
		return slices.Insert(files, i, bootstrapFile)
	} else if bootstrap {
		return append(files, bootstrapFile)
	}
	return files
}

// Layers returns all the layers of the cluster's values, lowest first: the chart's, what it inherits, and the user's.
func (c *Cluster) Layers(bootstrap bool) []*values.Node {
	layers := c.site.Catalog.layers(c.files(bootstrap))
	if m := c.site.Management().Release; c.IsWorkload() {
		at := values.Position{Source: &values.Source{Name: "inherited from the management cluster"}}
		layers = append(layers, m.Secrets().Mark(values.From(m.Inheritance(), at, false)))
	}
	return append(layers, c.input.Layers...)
}

// Value returns one of the cluster's values with its templates evaluated, or nil.
func (c *Cluster) Value(path ...string) *values.Node {
	all := values.From(c.Release.Values, values.Position{}, false)
	n := c.Release.Secrets().Mark(all).At(path...)
	switch {
	case n.Absent():
		return nil
	case MayHoldHash(codec.ToJSON(n.Masked())):
		return c.SecretHashes(false, c.Release).Mark(n)
	}
	return n
}
