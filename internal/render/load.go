package render

import (
	"cmp"
	"context"

	"coppice.dev/coppice/internal/catalog"
	"coppice.dev/coppice/internal/site"
	"coppice.dev/coppice/internal/values"
)

// Options says what to read beside a site's directory.
type Options struct {
	// Workloads are directories of workload clusters kept elsewhere.
	Workloads []string
	// Files and Sets are -f and --set. They apply to Cluster, or to the management cluster.
	Files, Sets []string
	Cluster     string
	// Deferred leaves each workload cluster to be rendered by Cluster.Rendered, which halves the memory of a fleet's plan.
	Deferred bool
}

// Load reads and renders a site. It returns the warnings even beside an error,
// which holds every mistake that was found.
func Load(ctx context.Context, dir string, opts Options) (s *Site, warnings []*values.Problem, err error) {
	var problems values.Problems
	input, err := read(ctx, dir, opts, &problems)
	if err != nil {
		return nil, nil, err
	}
	if s, err = renderSite(input, opts.Deferred, &problems); err != nil {
		return nil, nil, err
	}
	for _, p := range problems.All() {
		if p.Warning {
			warnings = append(warnings, p)
		}
	}
	if err := problems.Err(); err != nil {
		return nil, warnings, err
	}
	return s, warnings, nil
}

func read(ctx context.Context, dir string, opts Options, problems *values.Problems) (*site.Site, error) {
	input, err := site.Load(ctx, dir, site.Options{Workloads: opts.Workloads}, problems)
	if err != nil || len(opts.Files)+len(opts.Sets) == 0 {
		return input, err
	}
	target, err := findInput(input, opts.Cluster)
	if err != nil {
		return nil, cmp.Or(problems.Err(), err)
	}
	target.Override(ctx, dir, opts.Files, opts.Sets, problems)
	return input, nil
}

// findInput finds a cluster by the name that it has before any override.
func findInput(input *site.Site, name string) (*site.Cluster, error) {
	if name == "" {
		return input.Management, nil
	}
	base, err := catalog.LoadBase()
	if err != nil {
		return nil, err
	}
	s := &Site{Settings: input.Settings, base: base}
	for _, in := range append([]*site.Cluster{input.Management}, input.Workloads...) {
		if in.Namespace == name {
			return in, nil
		}
	}
	for i, in := range append([]*site.Cluster{input.Management}, input.Workloads...) {
		c := s.newCluster(in, i > 0)
		c.Name = c.Value("cluster", "name").AsText()
		s.Clusters = append(s.Clusters, c)
	}
	c, err := s.Find(name)
	if err != nil {
		return nil, err
	}
	return c.input, nil
}
