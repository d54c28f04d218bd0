package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/site"
	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/overview"
	"coppice.dev/coppice/internal/watch/view"
)

// statusTimeout ends a status of an API server that accepts connections and never answers.
const statusTimeout = 2 * time.Minute

type statusOptions struct {
	target            targetFlags
	namespace, output string
	all               bool
	clusters          site.Selection
}

func newStatusCommand(streams Streams) *cobra.Command {
	var opts statusOptions
	cmd := &cobra.Command{
		Use:   "status [SITE]",
		Short: "Show every cluster's versions, images, machines and units",
		Long: `Show every cluster that the management cluster runs, on one screen: its
Kubernetes versions, OS images, machines and units, and what it is waiting for.
All of it comes from the cluster, so a SITE is accepted and not read.`,
		Example: `  coppice status
  coppice status -n edge-a -o json`,
		Args: optionalSite,
		RunE: func(cmd *cobra.Command, _ []string) error { return runStatus(cmd.Context(), streams, opts) },
	}
	opts.target.register(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&opts.namespace, "namespace", "n", "", "show one `NAMESPACE` only")
	clustersFlag(cmd, &opts.clusters, "show only this `CLUSTER`, by its name, its namespace or a glob")
	flags.BoolVar(&opts.all, "all", false, "show everything, even if it does not fit the window")
	outputFlag(cmd, &opts.output, "text or json", "text", "json")
	return cmd
}

func runStatus(ctx context.Context, streams Streams, opts statusOptions) error {
	if err := checkNamespace(opts.namespace); err != nil {
		return err
	}
	config, err := opts.target.config(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := watch.WithTimeout(ctx, statusTimeout)
	defer cancel()
	fleet, err := overview.Read(ctx, config, opts.namespace)
	if err != nil {
		return err
	}
	fleet.Clusters, err = site.Select(fleet.Clusters, opts.clusters, func(c overview.Cluster) (string, string) { return c.Name, c.Namespace })
	if err != nil {
		return err
	}
	if opts.output == "json" {
		return writeJSON(streams.Out, fleet)
	}
	var width, height int
	if terminal := view.AsTerminal(streams.Out); terminal != nil && !opts.all {
		width, height = terminal.Size()
	}
	fleet.Table(streams.Out, width, height)
	return nil
}
