package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/render"
)

// siteFlags are those of every command that reads a site.
type siteFlags struct {
	render.Options
	sylva sylvaFlags
}

func (f *siteFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.Files, "values", "f", nil, "a `FILE` of values to lay over the cluster's (repeatable)")
	flags.StringArrayVar(&f.Sets, "set", nil, "a `KEY=VALUE` to lay over those, with Helm's syntax (repeatable)")
	flags.StringArrayVar(&f.Workloads, "workload", nil, "the `DIR` of a workload cluster kept outside the site (repeatable)")
	f.sylva.register(cmd)
}

// registerCluster adds --cluster, for commands that can be limited to one.
func (f *siteFlags) registerCluster(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Cluster, "cluster", "", "the cluster to work on, by its `NAME` or its directory's; -f and --set then apply to it")
}

// load renders a site with the built-in catalog, and prints its warnings.
func (f *siteFlags) load(ctx context.Context, streams Streams, dir string) (*render.Site, error) {
	if err := f.sylva.refuse(); err != nil {
		return nil, err
	}
	site, warnings, err := render.Load(ctx, dir, f.Options)
	printWarnings(streams, warnings)
	return site, err
}

// oneSite is the Args of a command that takes a site and nothing else.
func oneSite(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one argument, the site's directory. See `%[1]s --help`", cmd.CommandPath())
	}
	return nil
}
