package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/demo"
	"coppice.dev/coppice/internal/sandbox"
)

func newDemoCommand(streams Streams) *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the whole lifecycle in the sandbox",
		Long: `Run the whole lifecycle in a sandbox of its own, with simulated hosts:

  1. Bootstrap a bare-metal management cluster, and pivot.
  2. Add a workload cluster.
  3. Change the management cluster's OS image, and show the plan.
  4. Get refused by the gate, then apply with consent.

The first run builds the sandbox's programs, which needs Go.`,
		Example: `  coppice demo
  coppice demo --keep`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context(), streams, keep) },
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "leave the sandbox and the site in place, to try things on")
	return cmd
}

func runDemo(ctx context.Context, streams Streams, keep bool) (err error) {
	// A home of its own keeps the demo away from a sandbox that the user is working in.
	home, err := sandbox.Home()
	if err != nil {
		return err
	}
	home = filepath.Join(home, "demo")
	site := filepath.Join(home, "site")
	clean := func() error {
		return errors.Join(sandbox.Open(home).Down(context.WithoutCancel(ctx)), os.RemoveAll(site))
	}
	if err := errors.Join(clean(), os.MkdirAll(home, 0o700), os.Setenv("COPPICE_HOME", home)); err != nil {
		return err
	}
	if !keep {
		defer func() { err = errors.Join(err, clean()) }()
	}
	if err := demo.Write(site); err != nil {
		return err
	}
	for _, step := range demo.Steps() {
		if step.Edit != nil {
			if err := step.Edit(site); err != nil {
				return err
			}
		}
		shown := strings.Join(slices.Concat(step.Command, []string{"site/"}, step.Flags), " ")
		fmt.Fprintf(streams.Out, "\n# %s\n$ coppice %s\n", step.Say, shown)
		// With no input, nobody is asked anything.
		noInput := Streams{In: strings.NewReader(""), Out: streams.Out, Err: streams.Err}
		if status := Run(ctx, slices.Concat(step.Command, []string{site}, step.Flags), noInput); status != step.Status {
			return fmt.Errorf("the demo stopped: `coppice %s` exited with %d, not %d", shown, status, step.Status)
		}
	}
	fmt.Fprintln(streams.Out, "\nThe demo is over. Its hosts and their Nodes were simulated; the API servers, Flux and Cluster API were real.")
	if keep {
		fmt.Fprintf(streams.Out, "To go on:\n  export COPPICE_HOME=%q\n  coppice plan %q --sandbox --set ntp.enabled=true,ntp.servers={192.0.2.1}\n  coppice sandbox down\n", home, site)
	}
	return nil
}

func trialCommands(streams Streams) []*cobra.Command {
	return []*cobra.Command{
		newDemoCommand(streams),
		newSandboxCommand(streams),
		newCICommand(streams),
	}
}
