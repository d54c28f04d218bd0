package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/site"
)

// workloadsDir is where a site keeps its workload clusters.
const workloadsDir = "workload-clusters"

// siteFlags are those of every command that reads a site.
type siteFlags struct {
	render.Options
	// Cluster is that of a command that takes only one.
	Cluster string
	sylva   sylvaFlags
}

func (f *siteFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.Files, "values", "f", nil, "a `FILE` of values to lay over the cluster's (repeatable)")
	flags.StringArrayVar(&f.Sets, "set", nil, "a `KEY=VALUE` to lay over those, with Helm's syntax (repeatable)")
	flags.StringArrayVar(&f.Workloads, "workload", nil, "the `DIR` of a workload cluster kept outside the site (repeatable)")
	completeWith(cmd, "set", completeKey("="))
	f.sylva.register(cmd)
}

// registerCluster adds --cluster, for commands that can be limited to one.
func (f *siteFlags) registerCluster(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Cluster, "cluster", "", "the `CLUSTER` to work on, by its name or its directory's; -f and --set then apply to it")
}

// registerClusters adds --cluster, for commands that can be limited to several.
func (f *siteFlags) registerClusters(cmd *cobra.Command) {
	clustersFlag(cmd, &f.Clusters, "a `CLUSTER` to work on, by its name, its directory's or a glob; -f and --set then apply to each")
}

func clustersFlag(cmd *cobra.Command, selection *site.Selection, usage string) {
	cmd.Flags().StringArrayVar((*[]string)(selection), "cluster", nil, usage+" (repeatable)")
}

// options returns what to read beside the site's directory.
func (f *siteFlags) options() render.Options {
	opts := f.Options
	if f.Cluster != "" {
		opts.Clusters = site.Selection{f.Cluster}
	}
	return opts
}

// load renders a site with the built-in catalog, and prints its warnings.
func (f *siteFlags) load(ctx context.Context, streams Streams, dir string) (*render.Site, error) {
	if err := errors.Join(f.sylva.refuse(), refusePartOfSite(dir)); err != nil {
		return nil, err
	}
	site, warnings, err := render.Load(ctx, dir, f.options())
	printWarnings(streams, warnings)
	return site, err
}

// loadOptional is load for a command that takes a site or nothing. Without an argument the site is nil.
func (f *siteFlags) loadOptional(ctx context.Context, streams Streams, args []string) (*render.Site, error) {
	if len(args) == 1 {
		return f.load(ctx, streams, args[0])
	}
	if len(f.Files)+len(f.Sets)+len(f.Workloads) > 0 || f.Cluster != "" {
		return nil, errors.New("-f, --set, --workload and --cluster need a SITE: give its directory")
	}
	return nil, f.sylva.refuse()
}

// refusePartOfSite keeps the values of workload clusters from being taken for those of a management cluster.
func refusePartOfSite(dir string) error {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	has := func(dir, file string) bool {
		_, err := os.Stat(filepath.Join(dir, file))
		return err == nil
	}
	switch parent := filepath.Dir(absolute); {
	case has(absolute, "kustomization.yaml"): // Sylva's environments say themselves which kind they are
	case filepath.Base(absolute) == workloadsDir && has(parent, "values.yaml"):
		return fmt.Errorf("%s holds the workload clusters of a site: give the site, %s", dir, filepath.Join(dir, ".."))
	case filepath.Base(parent) == workloadsDir && has(filepath.Dir(parent), "values.yaml"):
		return fmt.Errorf("%s is a workload cluster: give its site, %s, and --cluster %s", dir, filepath.Join(dir, "..", ".."), filepath.Base(absolute))
	}
	return nil
}
