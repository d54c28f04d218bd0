package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/watch/follow"
)

type deleteOptions struct {
	site         siteFlags
	target       targetFlags
	view         viewFlags
	cluster      string
	yes, abandon bool
	timeout      time.Duration
}

func newDeleteCommand(streams Streams) *cobra.Command {
	var opts deleteOptions
	cmd := &cobra.Command{
		Use:   "delete SITE --cluster CLUSTER",
		Short: "Remove a workload cluster",
		Long: `Remove a workload cluster, after confirmation:

  1. Remove its units, each before those that it depends on.
  2. Delete its machines, then its hosts and cloud resources.
  3. Delete its namespace on the management cluster, and all that is in it.

If it is interrupted, the same command continues. Remove the cluster's directory
too, or the next apply creates it again.`,
		Example: `  coppice delete site/ --cluster edge-a
  coppice delete site/ --cluster edge-a --yes --abandon-units`,
		Args: oneSite,
		RunE: func(cmd *cobra.Command, args []string) error { return runDelete(cmd.Context(), streams, args[0], opts) },
	}
	opts.site.register(cmd)
	opts.target.register(cmd)
	opts.view.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&opts.cluster, "cluster", "", "the `CLUSTER` to delete, by its name or its namespace")
	completeWith(cmd, "cluster", completeWorkload)
	flags.BoolVarP(&opts.yes, "yes", "y", false, "do not ask for confirmation")
	flags.BoolVar(&opts.yes, "allow-replace", false, "the same as --yes")
	flags.BoolVar(&opts.abandon, "abandon-units", false, "do not uninstall the add-ons first, as when the cluster no longer answers")
	flags.DurationVar(&opts.timeout, "timeout", 2*time.Hour, "the longest `TIME` to wait in all; 0 for no limit")
	return cmd
}

func runDelete(ctx context.Context, streams Streams, dir string, opts deleteOptions) error {
	if opts.cluster == "" {
		return errors.New("say which cluster to delete, with --cluster NAME")
	}
	site, err := opts.site.load(ctx, streams, dir)
	if err != nil {
		return err
	}
	target := fleet.Target{Timeout: opts.timeout}
	if target.Config, err = opts.target.config(ctx); err != nil {
		return err
	}
	confirm := func(ctx context.Context, deletion deploy.Approval) error {
		fmt.Fprintf(streams.Out, "This deletes the cluster %s, its namespace %s, and its machines (%d):\n", deletion.Name, deletion.Namespace, len(deletion.Machines))
		for _, m := range deletion.Machines {
			fmt.Fprintf(streams.Out, "  %s\n", m.Name)
		}
		for _, u := range deletion.Units {
			for _, o := range u.Pruned {
				fmt.Fprintf(streams.Out, "Its unit %s also takes %s with it.\n", u.Name, o.Ref)
			}
		}
		return fleet.Gate{Allow: opts.yes, Ask: asker(streams)}.Consent(ctx, "deletes a cluster", "--yes")
	}
	if err := opts.view.show(streams, "coppice delete "+dir+" --cluster "+opts.cluster, site, func(report *progress.Reporter, events follow.Sink) error {
		target.Progress, target.Events = report, events
		return fleet.Delete(ctx, fleet.DeleteOptions{Target: target, Site: site, Cluster: opts.cluster, AbandonUnits: opts.abandon, Confirm: confirm})
	}); err != nil {
		return err
	}
	fmt.Fprintf(streams.Out, "%s is deleted.\n", opts.cluster)
	if _, err := site.Find(opts.cluster); err == nil {
		fmt.Fprintln(streams.Err, "warning: the site still describes it, so the next apply creates it again. Remove its directory.")
	}
	return nil
}
