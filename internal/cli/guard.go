package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/harmless"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch"
)

func newGuardCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "guard",
		Short: "Make the cluster refuse to lose a machine without consent",
		Long: `The guard is a set of admission policies on the management cluster. With it on,
no controller can delete a Machine, and nobody can delete a Cluster, a pool, a
host in use, their namespace or their CRD, without consent. "coppice apply"
gives consent to what its plan named. A person can still delete a Machine.

bootstrap and apply turn it on. It works on any Cluster API management cluster
with Kubernetes 1.30 or later.`,
		Example: `  coppice guard status
  coppice guard on --kubeconfig management.kubeconfig`,
	}
	cmd.AddCommand(
		newGuardStatusCommand(streams),
		newGuardSwitchCommand(streams, &cobra.Command{Use: "on", Short: "Turn the guard on", Example: "  coppice guard on"},
			guard.TurnOn, "The guard is on: no machine goes without consent."),
		newGuardSwitchCommand(streams, &cobra.Command{
			Use: "off", Short: "Turn the guard off, until it is turned on", Example: "  coppice guard off",
			Long: `Turn the guard off, until "coppice guard on". The machines that it holds go at
once: "coppice guard status" lists them.`,
		}, guard.TurnOff, "The guard is off, until `coppice guard on`. Controllers delete machines without consent, those that it held too."),
		newGuardAllowCommand(streams),
	)
	return cmd
}

// client connects to the management cluster.
func (f *targetFlags) client(ctx context.Context) (client.Client, error) {
	config, err := f.config(ctx)
	if err != nil {
		return nil, err
	}
	return kube.Connect(config)
}

func newGuardSwitchCommand(streams Streams, cmd *cobra.Command, turn func(context.Context, client.Client, *progress.Reporter) error, result string) *cobra.Command {
	var target targetFlags
	target.register(cmd)
	cmd.Args = noArguments
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		api, err := target.client(cmd.Context())
		if err != nil {
			return err
		}
		if err := turn(cmd.Context(), api, progress.New(streams.Err)); err != nil {
			return err
		}
		fmt.Fprintln(streams.Out, result)
		return nil
	}
	return cmd
}

func newGuardStatusCommand(streams Streams) *cobra.Command {
	var target targetFlags
	var output string
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Say whether the guard is on, what it holds, and who has consent",
		Long:    "Say whether the guard is on, what it holds, and who has consent. It exits with 0\nwhen the guard is on, and with 1 when it is not.",
		Example: "  coppice guard status -o json",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return runGuardStatus(cmd.Context(), streams, target, output)
		},
	}
	target.register(cmd)
	outputFlag(cmd, &output, "text or json", "text", "json")
	return cmd
}

func runGuardStatus(ctx context.Context, streams Streams, target targetFlags, output string) error {
	config, err := target.config(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := watch.WithTimeout(ctx, statusTimeout)
	defer cancel()
	report, err := fleet.ReadGuard(ctx, config)
	if err != nil {
		return err
	}
	if output == "json" {
		err = writeJSON(streams.Out, report)
	} else {
		printGuard(streams.Out, report)
	}
	if err == nil && report.State != guard.On {
		return exitCode(1)
	}
	return err
}

func printGuard(out io.Writer, report *fleet.GuardReport) {
	say := func(format string, args ...any) { fmt.Fprintln(out, harmless.Lines(fmt.Sprintf(format, args...))) }
	switch report.State {
	case guard.On:
		say("The guard is on.")
	case guard.Off:
		say("The guard is off, since it was turned off %s. To turn it on: coppice guard on", report.TurnedOff)
	case guard.Absent:
		say("The guard is off: this cluster does not have it. To turn it on: coppice guard on")
	case guard.Altered:
		say("The guard is not whole: a policy or a binding is missing, was edited, or is another version's. To mend it: coppice guard on")
	}
	if len(report.Held) > 0 {
		say("\nHeld:")
		for _, hold := range report.Held {
			say("  %s: %s", hold.Cluster, hold.Hold)
		}
		say("%s.", rollout.HoldAdvice)
	} else if report.State.Refuses() {
		say("It holds no machine.")
	}
	if len(report.Consents) == 0 {
		say("Nothing has consent.")
		return
	}
	say("\nConsent:")
	for _, consent := range report.Consents {
		ends := "until"
		if consent.Until.Before(time.Now()) {
			ends = "ran out at"
		}
		say("  to %s %s, by %s, %s %s", consent.To, consent.Object, consent.By, ends, consent.Until.Format(time.RFC3339))
	}
}

type allowOptions struct {
	target targetFlags
	update bool
	lasts  time.Duration
}

func newGuardAllowCommand(streams Streams) *cobra.Command {
	var opts allowOptions
	cmd := &cobra.Command{
		Use:   "allow KIND/NAMESPACE/NAME",
		Short: "Consent by hand to the deletion of an object",
		Long: `Consent by hand to the deletion of an object, and of all that belongs to it. Name
it as the guard's refusal does. Nothing is deleted: do that yourself afterwards.

The consent ends after --for, or with the next apply or pause.`,
		Example: `  coppice guard allow MachineDeployment/edge-a/edge-a-md0
  coppice guard allow Namespace/edge-a --for 2h`,
		Args: takes(1, 1, "one argument, the object"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runGuardAllow(cmd.Context(), streams, args[0], opts)
		},
	}
	opts.target.register(cmd)
	cmd.Flags().BoolVar(&opts.update, "update", false, "consent to an update that rolls a Canonical control plane, and to no deletion")
	cmd.Flags().DurationVar(&opts.lasts, "for", 24*time.Hour, "the `TIME` that the consent lasts")
	return cmd
}

func runGuardAllow(ctx context.Context, streams Streams, object string, opts allowOptions) error {
	if opts.lasts == 0 {
		return errors.New("--for cannot be 0: consent always ends")
	}
	api, err := opts.target.client(ctx)
	if err != nil {
		return err
	}
	to := guard.Delete
	if opts.update {
		to = guard.Update
	}
	marked, err := guard.NewGiver(api).Allow(ctx, object, to, opts.lasts)
	if err != nil {
		return err
	}
	fmt.Fprintf(streams.Out, "For %s, there is consent to %s:\n", opts.lasts, to)
	for _, id := range marked {
		fmt.Fprintln(streams.Out, " ", id)
	}
	return nil
}
