package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/site"
)

type pauseOptions struct {
	target   targetFlags
	now      bool
	clusters site.Selection
}

func newPauseCommand(streams Streams) *cobra.Command {
	var opts pauseOptions
	cmd := &cobra.Command{
		Use:   "pause [SITE]",
		Short: "Stop a rollout at the next safe point",
		Long: `Stop a rollout at the next safe point, from any machine:

  1. Ask a running apply to stop, and take its Lease.
  2. Withdraw consent, so that the guard holds the machines that are left.

A worker that is being deleted goes, and a control plane under way finishes. The
next apply plans what is left. A SITE is accepted and not read.`,
		Example: `  coppice pause
  coppice pause --now`,
		Args: optionalSite,
		RunE: func(cmd *cobra.Command, _ []string) error { return runPause(cmd.Context(), streams, opts) },
	}
	opts.target.register(cmd)
	clustersFlag(cmd, &opts.clusters, "withdraw consent only from this `CLUSTER`, by its name, its namespace or a glob")
	cmd.Flags().BoolVar(&opts.now, "now", false, "stop a control plane under way too, although that is not a safe point")
	return cmd
}

func runPause(ctx context.Context, streams Streams, opts pauseOptions) error {
	config, err := opts.target.config(ctx)
	if err != nil {
		return err
	}
	paused, err := fleet.Pause(ctx, fleet.Target{Config: config, Progress: progress.New(streams.Err)}, opts.clusters, opts.now)
	if err != nil {
		return err
	}
	if !paused.Guarded {
		return errors.New("no apply is running now, but the guard is not on, so a rollout under way goes on without consent. To stop it: coppice guard on")
	}
	scope := ""
	if len(opts.clusters) > 0 {
		scope = " of " + strings.Join(opts.clusters, ", ")
	}
	fmt.Fprintf(streams.Out, "Paused: no apply is running, and no further worker%s goes. The next apply plans what is left.\n", scope)
	if len(paused.Going) > 0 {
		fmt.Fprintf(streams.Out, "These are being deleted already, and go: %s.\n", strings.Join(paused.Going, ", "))
	}
	for _, c := range paused.ControlPlanes {
		switch left := strings.Join(c.Left, ", "); {
		case left == "":
			fmt.Fprintf(streams.Out, "The control plane of %s finishes its rollout: Canonical's cannot be stopped once it has begun.\n", c.Cluster)
		case c.Stopped:
			fmt.Fprintf(streams.Out, "The control plane of %s is stopped inside its rollout, before %s. That is a risk: %s. Apply again soon.\n", c.Cluster, left, rollout.ControlPlaneRisk)
		default:
			fmt.Fprintf(streams.Out, "The control plane of %s finishes its rollout, and removes %s. To stop it too, give --now.\n", c.Cluster, left)
		}
	}
	return nil
}
