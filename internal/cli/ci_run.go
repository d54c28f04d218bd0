package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/matrix"
	"coppice.dev/coppice/internal/matrix/play"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/sandbox"
)

type ciRunOptions struct {
	play.Options
	all, fresh, sandbox, offline, yes bool
}

func newCIRunCommand(in *ciInput) *cobra.Command {
	var opts ciRunOptions
	cmd := &cobra.Command{
		Use:   "run VARIANT|FILE...",
		Short: "Play a variant, or those of a description",
		Long: `Play a variant, or the ticked lines of descriptions. For each:

  1. Plan every step of its scenario offline, and stop if one cannot pass.
  2. Carry the steps out, in a sandbox of its own with simulated machines, or
     with --site on that site's real infrastructure.
  3. Fail if a machine goes that the step did not name, or one stays that it did.

Lines that do the same are played once. If a run of descriptions stops, the same
command continues with the variants that have not passed.`,
		Example: `  coppice ci run '☁ capm3 🚀 rke2 🎬 rolling-update 🐧 suse'
  coppice ci run description.md --all --parallel 2
  coppice ci run ':cloud: capo :rocket: kadm :penguin: ubuntu' --site site/ --yes`,
		Args: takes(1, math.MaxInt, "a variant in quotes, or the file of a description"),
		RunE: func(cmd *cobra.Command, args []string) error { return runCI(cmd.Context(), in, args, opts) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&opts.all, "all", false, "take every line of the descriptions, ticked or not")
	flags.StringVar(&opts.Site, "site", "", "deploy the site in `DIR`, or in DIR/BOOTSTRAP-INFRA, on its real infrastructure")
	flags.StringVar(&opts.Workload, "workload", "", "with --site: the workload cluster's `NAME` or directory, unless the site has just one")
	flags.BoolVar(&opts.sandbox, "sandbox", false, "use the sandbox even with --site")
	flags.BoolVar(&opts.offline, "offline", false, "only plan each step, with no cluster")
	flags.BoolVarP(&opts.yes, "yes", "y", false, "do not ask before deploying on real infrastructure")
	flags.StringVar(&opts.Out, "out", matrix.ArtifactsDir, "the `DIR` for results, logs, timelines and JUnit reports")
	flags.BoolVar(&opts.fresh, "fresh", false, "play again what has passed already")
	flags.BoolVar(&opts.Record, "record", false, "keep a recording of each step, for coppice replay")
	flags.BoolVar(&opts.Keep, "keep", false, "leave each variant's sandbox running, and clean up nothing after a failure")
	flags.IntVar(&opts.Parallel, "parallel", 1, "play `N` variants at once")
	flags.DurationVar(&opts.Timeout, "timeout", 0, "the longest `TIME` that each step may wait (default 20m in the sandbox, else 3h)")
	annotate(cmd, "sandbox", excludesKey, "offline")
	return cmd
}

func runCI(ctx context.Context, in *ciInput, args []string, opts ciRunOptions) error {
	if err := opts.complete(in.streams); err != nil {
		return err
	}
	jobs, err := opts.jobs(ctx, in, args)
	if err != nil {
		return err
	}
	in.noteDuplicates(jobs)
	if len(jobs) == 1 {
		opts.Echo = in.streams.Err
	}
	opts.Prepare = sync.OnceValue(func() error { return sandbox.Build(ctx, opts.Progress) })
	results, err := play.Run(ctx, jobs, opts.Options)
	if opts.Progress.Done(); results == nil {
		return err
	}
	summary, passed := play.Summary(results)
	if fmt.Fprint(in.streams.Out, summary); err == nil && !passed {
		return exitCode(1)
	}
	return err
}

// complete checks the flags, and works out the rest of the options.
func (o *ciRunOptions) complete(streams Streams) (err error) {
	switch {
	case o.Parallel < 1:
		return errors.New("--parallel must be at least 1")
	case o.Workload != "" && o.Site == "":
		return errWorkloadWithoutSite
	}
	timeout := 20 * time.Minute
	if o.Mode = play.Sandbox; o.offline {
		o.Mode = play.Offline
	} else if o.Site != "" && !o.sandbox {
		o.Mode, timeout = play.Real, 3*time.Hour
	}
	if o.Timeout == 0 {
		o.Timeout = timeout
	}
	o.Progress = progress.New(streams.Err)
	o.Consent = func(ctx context.Context, sites []string) error {
		does := "makes a new management cluster on the real machines of " + strings.Join(sites, " and ") + ", whatever they run now"
		return fleet.Gate{Allow: o.yes, Ask: asker(streams)}.Consent(ctx, does, "--yes")
	}
	if o.Home, err = sandbox.Home(); err != nil {
		return err
	}
	o.Version = versionText()
	o.Executable, err = os.Executable()
	return err
}

// jobs reads the arguments. Only a run of descriptions resumes: a variant that is asked for by itself is played.
func (o *ciRunOptions) jobs(ctx context.Context, in *ciInput, args []string) ([]*matrix.Job, error) {
	library, err := matrix.LoadLibrary(in.libraries...)
	if err != nil {
		return nil, err
	}
	var variants []matrix.Variant
	var errs []error
	for i, arg := range args {
		if _, err := os.Stat(arg); err != nil && matrix.IsVariant(arg) {
			v, err := library.ParseVariant(arg)
			if err != nil && len(args) > 1 {
				return nil, fmt.Errorf("%w\nEach argument is a whole variant: put quotes around it", err)
			}
			variants, errs = append(variants, v), append(errs, err)
		} else if block, err := in.read(ctx, library, args[i:i+1]); err != nil {
			errs = append(errs, err)
		} else {
			variants, o.Resume, o.Record = append(variants, block.Variants...), !o.fresh, o.Record || block.RecordEvents
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	jobs, err := library.Jobs(variants, o.all)
	if err == nil && len(jobs) == 0 {
		err = errors.New("no variant is ticked, so nothing was played. Tick one, or give --all")
	}
	return jobs, err
}
