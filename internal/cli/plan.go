package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/report"
)

// The exit codes of plan --detailed-exitcode, beside 0 and 1.
const (
	exitChanges exitCode = 2
	exitConsent exitCode = 3
)

type planOptions struct {
	dir                   string
	site                  siteFlags
	target                targetFlags
	from, format, out     string
	pivot, diff, detailed bool
	// These are for Sylva's chart.
	fromCatalog, fromClusterChart string
}

func newPlanCommand(streams Streams) *cobra.Command {
	var opts planOptions
	cmd := &cobra.Command{
		Use:   "plan SITE",
		Short: "Say which machines a change replaces, and why",
		Long: `Say which machines a change replaces, and why. Nothing is changed.

It compares every cluster of the site with the live management cluster, or with
--from, which needs no cluster. -f and --set change the new side only.`,
		Example: `  coppice plan site/
  coppice plan site/ --from git:main -o markdown
  coppice plan site/ --set ntp.enabled=true --out ntp.plan
  coppice plan site/ --pivot
  coppice plan environment-values/prod --catalog . --from git:main
  coppice plan site/ --catalog sylva-1.4/ --from site/ --from-catalog sylva-1.3/`,
		Args: oneSite,
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.dir = args[0]
			return runPlan(cmd.Context(), streams, opts)
		},
	}
	opts.site.register(cmd)
	opts.site.registerClusters(cmd)
	opts.target.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&opts.from, "from", "", "compare with `DIR` or git:REV, and not with the live cluster")
	flags.StringVar(&opts.fromCatalog, "from-catalog", "", "the `DIR` of the old side's sylva-core, to plan an upgrade of Sylva")
	flags.StringVar(&opts.fromClusterChart, "from-cluster-chart", "", "the `DIR` of the old side's sylva-capi-cluster")
	flags.BoolVar(&opts.pivot, "pivot", false, "say what the pivot would change on the management cluster")
	flags.BoolVar(&opts.diff, "diff", false, "show how each object changes")
	outputFlag(cmd, &opts.format, "text, json or markdown", "text", "json", "markdown")
	flags.StringVar(&opts.out, "out", "", "save the plan in `FILE`, for apply --plan")
	flags.BoolVar(&opts.detailed, "detailed-exitcode", false, "exit 2 if there are changes or may be, and 3 if they need consent")
	annotate(cmd, "out", writesKey)
	annotate(cmd, "pivot", excludesKey, "from", "out", "from-catalog", "from-cluster-chart")
	annotate(cmd, "from", excludesKey, "kubeconfig", "sandbox")
	return cmd
}

func runPlan(ctx context.Context, streams Streams, opts planOptions) error {
	result, err := opts.plan(ctx, streams)
	if err != nil {
		return err
	}
	if err := showPlan(streams, opts.format, result); err != nil {
		return err
	}
	if result.Summary.Blockers > 0 {
		if opts.out != "" {
			fmt.Fprintln(streams.Err, "A blocked plan is not saved.")
		}
		return exitCode(1)
	}
	if opts.out != "" {
		var saved bytes.Buffer
		if err := errors.Join(writeJSON(&saved, result.Saved), os.WriteFile(opts.out, saved.Bytes(), 0o600)); err != nil {
			return fmt.Errorf("cannot save the plan: %w", err)
		}
		fmt.Fprintf(streams.Err, "\nSaved. To carry it out: %s\n", opts.applyCommand())
	}
	switch {
	case opts.detailed && (result.NeedsConsent() || result.HasUnjudgedEdit()):
		return exitConsent
	case opts.detailed && (result.Changes() || result.Incomplete()):
		return exitChanges
	}
	return nil
}

// applyCommand returns what carries out the saved plan, on the same cluster.
func (o planOptions) applyCommand() string {
	words := []string{"apply", o.dir, "--plan", o.out}
	if o.target.sandbox {
		words = append(words, "--sandbox")
	}
	if o.target.kubeconfig != "" {
		words = append(words, "--kubeconfig", o.target.kubeconfig)
	}
	for _, dir := range o.site.Workloads {
		words = append(words, "--workload", dir)
	}
	for _, file := range o.site.Files {
		words = append(words, "-f", file)
	}
	if len(o.site.Sets) > 0 {
		// They are not repeated, since one may hold a secret.
		return commandLine(words...) + "\nGive it the same --set."
	}
	return commandLine(words...)
}

func (o planOptions) plan(ctx context.Context, streams Streams) (*fleet.Result, error) {
	switch {
	case o.fromClusterChart != "" && o.site.sylva.clusterChart == "":
		return nil, errors.New("--from-cluster-chart needs --cluster-chart for the new side")
	case o.site.sylva.catalog != "":
		p, err := o.sylvaPlan(ctx, streams)
		if err != nil {
			return nil, err
		}
		return &fleet.Result{Saved: plan.Saved{Plan: *p}}, nil
	case o.fromCatalog != "":
		return nil, errors.New("--from-catalog needs --catalog for the new side: coppice cannot plan a move from Sylva's chart to its built-in catalog")
	case o.from != "":
		return o.planOffline(ctx, streams)
	}
	site, err := o.site.load(ctx, streams, o.dir)
	if err != nil {
		return nil, err
	}
	what := fleet.Options{Site: site, Clusters: o.site.Clusters, Diff: o.diff, Basis: o.out != "", OwnRegistry: !o.target.sandbox}
	if o.pivot {
		p, err := fleet.Pivot(what)
		if err != nil {
			return nil, err
		}
		return &fleet.Result{Saved: plan.Saved{Plan: *p}}, nil
	}
	config, err := o.clusterConfig(ctx)
	if err != nil {
		return nil, err
	}
	api, err := fleet.Connect(ctx, config, what.Site)
	if err != nil {
		return nil, err
	}
	result, err := fleet.Live(ctx, api, what)
	if err != nil {
		return nil, err
	}
	result.KubeconfigExpires = kube.Expiry(config)
	return result, nil
}

func (o planOptions) clusterConfig(ctx context.Context) (*rest.Config, error) {
	config, err := o.target.config(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w\nTo plan without a cluster, give --from DIR or --from git:REV", err)
	}
	return config, nil
}

func showPlan(streams Streams, format string, r *fleet.Result) (err error) {
	switch format {
	case "json":
		err = writeJSON(streams.Out, r.Plan)
	case "markdown":
		_, err = io.WriteString(streams.Out, report.Markdown(&r.Plan))
	default:
		_, err = io.WriteString(streams.Out, report.Text(&r.Plan))
	}
	return err
}
