package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/demo"
	"coppice.dev/coppice/internal/progress"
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
  5. Edit a pool as kubectl would, and see the guard hold its machine.

The first run builds Flux and Cluster API, which needs Go and the network. It
builds etcd, kube-apiserver and kube-controller-manager too, unless they are on
PATH.`,
		Example: `  coppice demo
  coppice demo --keep`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context(), streams, keep) },
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "leave the sandbox and the site in place, to try things on")
	return cmd
}

func runDemo(ctx context.Context, streams Streams, keep bool) (err error) {
	home, lock, err := claimDemoHome()
	if err != nil {
		return err
	}
	defer lock.Close()
	report := progress.New(streams.Err)
	err = sandbox.Build(ctx, report)
	if report.Done(); err != nil {
		return err
	}
	site := filepath.Join(home, "site")
	clean := func() error {
		return errors.Join(sandbox.Open(home).Down(context.WithoutCancel(ctx)), os.RemoveAll(site))
	}
	if err := errors.Join(clean(), os.Setenv("COPPICE_HOME", home), demo.Write(site)); err != nil {
		return err
	}
	err = playDemo(ctx, streams, site)
	if keep {
		fmt.Fprintf(streams.Out, "To go on:\n  export COPPICE_HOME=%s\n  %s\n  coppice sandbox down\n",
			shellescape.Quote(home), commandLine("plan", site, "--sandbox", "--set", "ntp.enabled=true,ntp.servers={192.0.2.1}"))
		return err
	}
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w\nTo look at the sandbox and its logs, run `coppice demo --keep`", err)
	}
	return errors.Join(err, clean())
}

// claimDemoHome returns a home of its own, which keeps the demo away from a sandbox that the user is working in.
func claimDemoHome() (string, *flock.Flock, error) {
	home, err := sandbox.Home()
	if err != nil {
		return "", nil, err
	}
	home = filepath.Join(home, "demo")
	lock, locked := flock.New(filepath.Join(home, "demo.lock")), false
	if err = os.MkdirAll(home, 0o700); err == nil {
		locked, err = lock.TryLock()
	}
	if err != nil {
		return "", nil, fmt.Errorf("cannot keep the demo's state: %w: set COPPICE_HOME to a writable directory", err)
	} else if !locked {
		return "", nil, fmt.Errorf("another demo is running in %s: let it finish, or set another COPPICE_HOME", home)
	}
	return home, lock, nil
}

func editDemoPool(ctx context.Context) error {
	api, err := (&targetFlags{sandbox: true}).client(ctx)
	if err != nil {
		return err
	}
	return demo.EditPool(ctx, api)
}

func playDemo(ctx context.Context, streams Streams, site string) error {
	// With no input, nobody is asked anything.
	streams.In = strings.NewReader("")
	for _, step := range demo.Steps() {
		if step.Edit != nil {
			if err := step.Edit(site); err != nil {
				return err
			}
		}
		shown := commandLine(slices.Concat(step.Command, []string{"site/"}, step.Flags)...)
		fmt.Fprintf(streams.Out, "\n# %s\n", step.Say)
		if step.ByHand {
			fmt.Fprintln(streams.Out, "$", demo.Kubectl)
			if err := editDemoPool(ctx); err != nil {
				return fmt.Errorf("the demo stopped: %w", err)
			}
		}
		fmt.Fprintln(streams.Out, "$", shown)
		status := Run(ctx, slices.Concat(step.Command, []string{site}, step.Flags), streams)
		if ctx.Err() != nil {
			return errors.New("the demo was interrupted. Its next run starts afresh")
		} else if status != step.Status {
			return fmt.Errorf("the demo stopped: `%s` exited with %d, not %d", shown, status, step.Status)
		}
	}
	fmt.Fprintln(streams.Out, "\nThe demo is over. Its hosts and their Nodes were simulated; the API servers, Flux and Cluster API were real.")
	return nil
}
