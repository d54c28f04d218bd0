package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/textfile"
	"coppice.dev/coppice/internal/watch/follow"
)

// maxSavedPlan is in bytes.
const maxSavedPlan = 64 << 20

type applyOptions struct {
	dir                string
	site               siteFlags
	target             targetFlags
	view               viewFlags
	plan               string
	allowReplace, diff bool
	maxParallel        int
	timeout            time.Duration
}

func newApplyCommand(streams Streams) *cobra.Command {
	var opts applyOptions
	cmd := &cobra.Command{
		Use:   "apply SITE",
		Short: "Plan a change, get consent, and carry it out",
		Long: `Plan a change, get consent, and carry it out:

  1. Take the Lease that keeps out another apply, and show the plan.
  2. Stop at a blocker. If machines are replaced or deleted, or data is removed,
     go on only after a yes, --allow-replace or --plan.
  3. Deliver the management cluster's release, then the workload clusters'.
  4. Let the guard release the control plane, then the workers one by one.
  5. Wait for units and machines, and compare what happened with the plan.

If it is interrupted, the rollout stops at the next safe point, and the same
command continues.`,
		Example: `  coppice apply site/
  coppice apply site/ --plan ntp.plan
  coppice apply site/ --cluster edge-a --allow-replace`,
		Args: oneSite,
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.dir = args[0]
			return runApply(cmd.Context(), streams, opts)
		},
	}
	opts.site.register(cmd)
	opts.site.registerClusters(cmd)
	opts.target.register(cmd)
	opts.view.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&opts.plan, "plan", "", "carry out the plan saved in `FILE`, unless the site or the cluster has moved on")
	flags.BoolVar(&opts.allowReplace, "allow-replace", false, "consent to all that the plan replaces or deletes")
	flags.BoolVar(&opts.diff, "diff", false, "show how each object changes")
	flags.IntVar(&opts.maxParallel, "max-parallel", 4, "change `N` workload clusters at once")
	flags.DurationVar(&opts.timeout, "timeout", 12*time.Hour, "the longest `TIME` to wait for each cluster; 0 for no limit")
	return cmd
}

func runApply(ctx context.Context, streams Streams, opts applyOptions) error {
	if opts.maxParallel < 1 {
		return errors.New("--max-parallel must be at least 1")
	}
	gate := newGate(streams, opts.allowReplace)
	if opts.plan != "" {
		content, err := textfile.Read(opts.plan, maxSavedPlan)
		if err == nil {
			gate.Saved, err = plan.ParseSaved(content)
		}
		if err != nil {
			return fmt.Errorf("cannot use the plan %s: %w", opts.plan, err)
		}
		if len(opts.site.Clusters) == 0 {
			opts.site.Clusters = gate.Saved.Basis.Selection()
		}
	}
	site, err := opts.site.load(ctx, streams, opts.dir)
	if err != nil {
		return err
	}
	target := fleet.Target{Timeout: opts.timeout, Real: !opts.target.sandbox}
	for _, c := range site.Clusters {
		if target.Real && c.Unbootable != nil {
			fmt.Fprintln(streams.Err, "warning:", c.Unbootable)
		}
	}
	if target.Config, target.Registry, err = opts.target.connect(ctx, site.Settings); err != nil {
		return err
	}
	var gone []string
	err = opts.view.show(streams, "coppice apply "+opts.dir, site, func(report *progress.Reporter, events follow.Sink) (err error) {
		target.Progress, target.Events = report, events
		gone, err = fleet.Apply(ctx, fleet.ApplyOptions{
			Options: fleet.Options{Site: site, Clusters: opts.site.Clusters, Diff: opts.diff},
			Target:  target, Gate: gate, MaxParallel: opts.maxParallel,
		})
		return err
	})
	switch {
	case err != nil:
	case len(gone) == 0:
		fmt.Fprintln(streams.Out, "\nApplied. No machine was replaced.")
	default:
		fmt.Fprintf(streams.Out, "\nApplied. Replaced or deleted, as planned: %s.\n", strings.Join(gone, ", "))
	}
	return err
}
