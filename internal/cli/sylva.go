package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/sylva/forecast"
	"coppice.dev/coppice/internal/sylva/machines"
	"coppice.dev/coppice/internal/values"
)

// sylvaFlags put Sylva's own chart in place of the built-in catalog.
type sylvaFlags struct {
	catalog, facts, clusterChart string
	verbose                      bool
}

func (f *sylvaFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.catalog, "catalog", "", "use the chart in this `DIR`, a checkout of sylva-core")
	flags.StringVar(&f.facts, "facts", "", "a `FILE` of objects for that chart's lookups to find")
	// The other commands take them only to say why they cannot.
	for _, name := range []string{"catalog", "facts"} {
		flags.Lookup(name).Hidden = !slices.Contains([]string{"render", "plan", "lint", "explain", "lock"}, cmd.Name())
	}
	if slices.Contains([]string{"render", "plan", "lint", "explain"}, cmd.Name()) {
		flags.StringVar(&f.clusterChart, "cluster-chart", "", "the `DIR` of the chart sylva-capi-cluster, with --catalog")
		flags.BoolVar(&f.verbose, "verbose", false, "say which of that chart's templates Go code stands in for")
	}
}

// refuse is the error of a command that is given these flags and only works with the built-in catalog.
func (f *sylvaFlags) refuse() error {
	switch {
	case f.catalog != "":
		return errors.New("this command does not take --catalog: Sylva's chart is read-only here, so nothing was changed. " +
			"It works with render, plan, explain, lint and `images lock`. To change a cluster that Sylva's scripts built, use those scripts")
	case f.facts != "" || f.clusterChart != "":
		return errors.New("--facts and --cluster-chart are for Sylva's chart, so they need --catalog")
	}
	return nil
}

func loadChart(dir string) (*helm.Chart, error) {
	if dir == "" {
		return nil, nil
	}
	return helm.Load(dir)
}

func (f *sylvaFlags) lookup() (deployment.Lookup, error) {
	if f.facts == "" {
		return nil, nil
	}
	facts, err := helm.ReadFacts(f.facts)
	return facts.Lookup, err
}

func (f *sylvaFlags) open(streams Streams, dir string) (*deployment.Catalog, error) {
	catalog, err := deployment.Open(dir)
	if err == nil && f.verbose {
		sayHelpers(streams, catalog.Helpers)
	}
	return catalog, err
}

// loadSylva renders a site with Sylva's chart, and prints its warnings. Without facts it takes those of --facts.
func (f *siteFlags) loadSylva(ctx context.Context, streams Streams, dir string, facts deployment.Lookup) (_ *deployment.Site, err error) {
	if err := refusePartOfSite(dir); err != nil {
		return nil, err
	}
	if facts == nil {
		if facts, err = f.sylva.lookup(); err != nil {
			return nil, err
		}
	}
	catalog, err := f.sylva.open(streams, f.sylva.catalog)
	if err != nil {
		return nil, err
	}
	site, warnings, err := deployment.Load(ctx, dir, catalog, deployment.Options{Workloads: f.Workloads, Files: f.Files, Sets: f.Sets, Cluster: f.Cluster, Facts: facts})
	printWarnings(streams, warnings)
	return site, err
}

func (o renderOptions) sylvaFiles(ctx context.Context, streams Streams, dir string) (files []renderedFile, err error) {
	site, err := o.site.loadSylva(ctx, streams, dir, nil)
	if err != nil {
		return nil, err
	}
	c, err := site.Find(o.site.Cluster)
	if err != nil {
		return nil, err
	}
	r, own := c.Release, release.Management
	if c.IsWorkload() {
		own = release.Workload
	}
	if err := checkChoice("--context", cmp.Or(o.context, string(own)), string(release.Bootstrap), string(own)); err != nil {
		return nil, err
	} else if o.context == string(release.Bootstrap) {
		if r, err = c.Bootstrap(); err != nil {
			return nil, err
		}
	}
	byUnit := r.ByUnit()
	if chart, err := loadChart(o.site.sylva.clusterChart); err != nil {
		return nil, err
	} else if chart != nil {
		installed, err := machines.Installed(chart, r)
		if err != nil {
			return nil, err
		}
		byUnit[release.ClusterUnit] = append(byUnit[release.ClusterUnit], installed...)
	}
	var names []string
	for name, objects := range byUnit {
		for i, object := range objects {
			if !o.showSecrets {
				objects[i] = r.Secrets().Masked(object)
			}
		}
		if names = append(names, name); name == "" && o.unit == "" {
			files = append(files, renderedFile{"source", objects})
		} else if name != "" && (o.unit == "" || o.unit == name) {
			files = append(files, renderedFile{filepath.Join("units", filepath.Base(name)), objects})
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("the release of %s has no unit %s. %s", c.Name, o.unit, values.Suggest(o.unit, slices.DeleteFunc(names, func(n string) bool { return n == "" })))
	}
	slices.SortFunc(files, func(a, b renderedFile) int { return cmp.Compare(a.name, b.name) })
	return files, nil
}

func lintSylva(ctx context.Context, streams Streams, dir string, flags siteFlags) error {
	site, err := flags.loadSylva(ctx, streams, dir, nil)
	if err != nil {
		return err
	}
	var problems values.Problems
	if err := site.Lint(&problems); err != nil {
		return err
	}
	printWarnings(streams, problems.All())
	chart, err := loadChart(flags.sylva.clusterChart)
	for _, c := range site.Clusters {
		if err == nil && chart != nil {
			_, err = machines.Installed(chart, c.Release)
		}
	}
	if err == nil {
		sayClean(streams.Out, site.UncheckedCharts())
	}
	return err
}

func (o planOptions) sylvaPlan(ctx context.Context, streams Streams) (_ *plan.Plan, err error) {
	if o.out != "" {
		return nil, errors.New("--out saves a plan for apply, which does not take --catalog. To keep this one, use -o json")
	}
	offline := o.pivot || o.from != "" || o.fromCatalog != "" && o.target.kubeconfig == "" && !o.target.sandbox
	var facts deployment.Lookup
	if !offline {
		if facts, err = o.clusterFacts(ctx); err != nil {
			return nil, err
		}
	}
	opts := forecast.Options{Cluster: o.site.Cluster, Diff: o.diff}
	if opts.Site, err = o.site.loadSylva(ctx, streams, o.dir, facts); err != nil {
		return nil, err
	}
	if opts.ClusterChart, err = loadChart(o.site.sylva.clusterChart); err != nil {
		return nil, err
	}
	if opts.OldClusterChart, err = loadChart(o.fromClusterChart); err != nil {
		return nil, err
	}
	old := opts.Site.Catalog
	if o.fromCatalog != "" {
		if old, err = o.site.sylva.open(streams, o.fromCatalog); err != nil {
			return nil, err
		}
	}
	if o.pivot {
		return forecast.Pivot(opts)
	} else if !offline {
		return forecast.Installed(old, opts)
	}
	var from *deployment.Site
	err = o.withOldSide(ctx, streams, func(dir string, oldOpts render.Options) (err error) {
		from, _, err = deployment.Load(ctx, dir, old, deployment.Options{Workloads: oldOpts.Workloads, Facts: opts.Site.Facts})
		return err
	})
	if err != nil {
		return nil, err
	}
	return forecast.Offline(from, opts)
}

func (o planOptions) clusterFacts(ctx context.Context) (deployment.Lookup, error) {
	if o.site.sylva.facts != "" {
		return nil, errors.New("against a cluster, the facts come from that cluster. Give --facts with --from, --from-catalog or --pivot")
	}
	config, err := o.clusterConfig(ctx)
	if err != nil {
		return nil, err
	}
	api, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	return live.Facts(ctx, api), nil
}
