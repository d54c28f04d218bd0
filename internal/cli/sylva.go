package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/sylva/deployment"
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
	chart, err := openChartSide(streams, f.sylva, nil)
	if err != nil {
		return nil, err
	}
	if facts != nil {
		chart.facts = facts
	}
	return f.loadWithChart(ctx, streams, dir, chart)
}

func (f *siteFlags) loadWithChart(ctx context.Context, streams Streams, dir string, chart chartSide) (*deployment.Site, error) {
	site, warnings, err := deployment.Load(ctx, dir, chart.catalog, deployment.Options{
		Workloads: f.Workloads, Files: f.Files, Sets: f.Sets, Clusters: f.options().Clusters, Trace: f.Trace, Facts: chart.facts,
	})
	printWarnings(streams, warnings)
	return site, err
}
