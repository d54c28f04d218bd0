package cli

import (
	"context"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/sandbox"
)

const crdsUsage = "`DIR` of the providers' real CRDs, in place of the sandbox's permissive ones"

// startSandbox brings the sandbox up, with the CRDs of a directory unless that is "".
func startSandbox(ctx context.Context, report *progress.Reporter, crds string) (*sandbox.Sandbox, error) {
	home, err := sandbox.Home()
	if err != nil {
		return nil, err
	}
	box := sandbox.Open(home)
	if err := box.Up(ctx, report); err != nil || crds == "" {
		return box, err
	}
	return box, box.UseCRDs(ctx, crds)
}

func newSandboxCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Manage the local sandbox",
		Long: `The sandbox runs the whole lifecycle on this machine, with no Docker and no
cloud. Its API servers, Flux and Cluster API are real; its machines, Helm
releases and third-party sources are simulated.

It keeps its state in $COPPICE_HOME (by default ~/.local/state/coppice), and
runs until "coppice sandbox down".`,
		Example: `  coppice bootstrap site/ --sandbox
  coppice sandbox kubeconfig > management.kubeconfig
  coppice sandbox down`,
	}
	// action completes a subcommand that takes no arguments.
	action := func(sub *cobra.Command, run func(ctx context.Context, home string, report *progress.Reporter) error) *cobra.Command {
		sub.Args = noArguments
		sub.RunE = func(cmd *cobra.Command, _ []string) error {
			home, err := sandbox.Home()
			if err != nil {
				return err
			}
			report := progress.New(streams.Err)
			defer report.Done()
			return run(cmd.Context(), home, report)
		}
		cmd.AddCommand(sub)
		return sub
	}

	var crds string
	action(&cobra.Command{
		Use:   "up",
		Short: "Start the sandbox, with no cluster in it",
		Long: `Build the sandbox's programs if this is the first time, and start it in the
background. It does nothing if the sandbox is running.`,
		Example: "  COPPICE_HOME=/tmp/trial coppice sandbox up",
	}, func(ctx context.Context, _ string, report *progress.Reporter) error {
		_, err := startSandbox(ctx, report, crds)
		return err
	}).Flags().StringVar(&crds, "crds", "", crdsUsage)

	action(&cobra.Command{
		Use:     "down",
		Short:   "Stop the sandbox, and delete its clusters and logs",
		Example: "  coppice sandbox down",
	}, func(ctx context.Context, home string, report *progress.Reporter) error {
		if err := sandbox.Open(home).Down(ctx); err != nil {
			return err
		}
		report.Step("The sandbox in %s is down", home)
		return nil
	})

	var cluster string
	kubeconfig := action(&cobra.Command{
		Use:   "kubeconfig",
		Short: "Print the kubeconfig of a cluster in the sandbox",
		Example: `  coppice sandbox kubeconfig > management.kubeconfig
  coppice sandbox kubeconfig --cluster bootstrap > bootstrap.kubeconfig`,
	}, func(ctx context.Context, home string, _ *progress.Reporter) error {
		kubeconfig, err := sandbox.Open(home).Kubeconfig(ctx, cluster)
		if err == nil {
			_, err = streams.Out.Write(kubeconfig)
		}
		return err
	})
	kubeconfig.Flags().StringVar(&cluster, "cluster", "", "the `CLUSTER`'s name, or \"bootstrap\" (default: the management cluster)")
	completeWith(kubeconfig, "cluster", oneOf("bootstrap"))

	action(&cobra.Command{Use: "build", Short: "Build the sandbox's programs, and start nothing", Example: "  coppice sandbox build"},
		func(ctx context.Context, _ string, report *progress.Reporter) error {
			return sandbox.Build(ctx, report)
		})

	action(&cobra.Command{Use: "serve", Short: "Run the sandbox's daemon in the foreground", Hidden: true},
		func(ctx context.Context, home string, _ *progress.Reporter) error { return sandbox.Serve(ctx, home) })

	return cmd
}
