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
	// Files and Sets are -f and --set. They apply to each of Clusters, or to the management cluster.
	Files, Sets []string
	Clusters    site.Selection
	// Trace is only set for a side of a plan that needs no cluster.
	Trace *site.Trace
	// Deferred leaves each workload cluster to be rendered by Cluster.Rendered, which halves the memory of a fleet's plan.
	Deferred bool
	// Past passes over values that render and would not work. On the old side of a plan, they may be what the change mends.
	Past bool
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
	s.past = opts.Past
	for _, p := range problems.All() {
		if p.Warning {
			warnings = append(warnings, p)
		}
	}
	if err := s.mistakes(&problems); err != nil {
		return nil, warnings, err
	}
	return s, warnings, nil
}

// mistakes returns the problems that keep the site from being used, or nil.
func (s *Site) mistakes(problems *values.Problems) error {
	if s.past {
		return problems.Without(values.Unworkable).Err()
	}
	return problems.Err()
}

func read(ctx context.Context, dir string, opts Options, problems *values.Problems) (*site.Site, error) {
	input, err := site.Load(ctx, dir, site.Options{Workloads: opts.Workloads, Trace: opts.Trace}, problems)
	if err != nil {
		return nil, err
	}
	input.StandInForTemplates()
	if len(opts.Files)+len(opts.Sets) == 0 {
		return input, nil
	}
	targets, err := findInputs(input, opts.Clusters)
	if err != nil {
		return nil, cmp.Or(problems.Err(), err)
	}
	for _, target := range targets {
		target.Override(ctx, dir, opts.Files, opts.Sets, problems)
	}
	return input, nil
}

// findInputs finds clusters by the names that they have before any override.
func findInputs(input *site.Site, selection site.Selection) ([]*site.Cluster, error) {
	if len(selection) == 0 {
		return []*site.Cluster{input.Management}, nil
	}
	base, err := catalog.LoadBase()
	if err != nil {
		return nil, err
	}
	s := &Site{Settings: input.Settings, base: base}
	all, names := append([]*site.Cluster{input.Management}, input.Workloads...), map[*site.Cluster]string{}
	for _, in := range all {
		if len(selection) == 1 && in.Namespace == selection[0] {
			return []*site.Cluster{in}, nil
		}
	}
	for _, in := range all {
		names[in] = s.newCluster(in, in != input.Management).Value("cluster", "name").AsText()
	}
	return site.Select(all, selection, func(in *site.Cluster) (string, string) { return names[in], in.Namespace })
}

// Select returns the selected clusters.
func (s *Site) Select(selection site.Selection) ([]*Cluster, error) {
	return site.Select(s.Clusters, selection, func(c *Cluster) (string, string) { return c.Name, c.Namespace })
}
