package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"coppice.dev/coppice/internal/watch/follow"
	"coppice.dev/coppice/internal/watch/session"
	"coppice.dev/coppice/internal/watch/trace"
)

type watchOptions struct {
	follow.Options
	target targetFlags
	view   viewFlags
	exits  []string
	output string
}

func newWatchCommand(streams Streams) *cobra.Command {
	var opts watchOptions
	cmd := &cobra.Command{
		Use:   "watch [KIND/NAMESPACE/NAME...]",
		Short: "Show what a deployment is waiting for, until it is ready",
		Long: `Show what a deployment is waiting for, on any cluster that runs Flux:

  1. Follow each target's dependencies, sources and inventory, down to machines,
     hosts and pods. With no target, follow every unit and cluster.
  2. Name the objects where the waiting ends.
  3. Exit with 0 once all is ready at its current generation and revision.

A failure that no retry will mend, a timeout or Ctrl-C prints the tree of what
is not ready, and exits with 1.`,
		Example: `  coppice watch
  coppice watch Kustomization/sylva-system/sylva-units-status --reconcile --timeout 45m --save timeline.html
  coppice watch -n sylva-system HelmRelease/sylva-units --exit-condition reason=UpgradeFailed`,
		Args: func(_ *cobra.Command, args []string) error { return opts.parse(args) },
		RunE: func(cmd *cobra.Command, args []string) error { return runWatch(cmd.Context(), streams, args, opts) },
	}
	opts.target.register(cmd)
	opts.view.register(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&opts.Namespace, "namespace", "n", "", "the `NAMESPACE` to follow when there is no target, and of targets written KIND/NAME")
	flags.DurationVar(&opts.Timeout, "timeout", 0, "the longest `TIME` to wait; 0 for no limit")
	flags.BoolVar(&opts.Reconcile, "reconcile", false, "ask Flux to reconcile each object once its dependencies are ready")
	flags.BoolVar(&opts.Resume, "resume-suspended", false, "unsuspend each Flux object once its dependencies are ready")
	flags.StringArrayVar(&opts.exits, "exit-condition", nil, "give up at a failure with this `reason=REASON` or message=TEXT, and at no other (repeatable)")
	flags.BoolVar(&opts.SkipInventory, "skip-inventory", false, "follow dependencies and sources only")
	outputFlag(cmd, &opts.output, "text, or json for one event a line", "text", "json")
	return cmd
}

// parse reads the targets and the exit conditions, and reports every mistake in them.
func (o *watchOptions) parse(targets []string) error {
	mistakes := []error{checkNamespace(o.Namespace)}
	for _, text := range targets {
		target, err := trace.ParseTarget(text, o.Namespace)
		o.Targets, mistakes = append(o.Targets, target), append(mistakes, err)
	}
	for _, text := range o.exits {
		exit, err := follow.ParseExit(text)
		o.Exits, mistakes = append(o.Exits, exit), append(mistakes, err)
	}
	return errors.Join(mistakes...)
}

func runWatch(ctx context.Context, streams Streams, targets []string, opts watchOptions) (err error) {
	if opts.Config, err = opts.target.config(ctx); err != nil {
		return err
	}
	s, err := session.Open(session.Options{
		Title: strings.Join(append([]string{"coppice watch"}, targets...), " "),
		Out:   streams.Out, Err: streams.Err, JSON: opts.output == "json", Record: opts.view.record, Save: opts.view.save,
	})
	if err != nil {
		return err
	}
	return s.Close(follow.Watch(ctx, s.Emit, opts.Options))
}

func checkNamespace(name string) error {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q cannot be a namespace: give -n a name such as sylva-system", name)
	}
	return nil
}
