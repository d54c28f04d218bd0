package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/kind"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/sandbox"
	"coppice.dev/coppice/internal/scaffold"
	"coppice.dev/coppice/internal/settings"
	"coppice.dev/coppice/internal/watch/follow"
)

type bootstrapOptions struct {
	dir        string
	site       siteFlags
	view       viewFlags
	sandbox    bool
	crds       string
	kubeconfig string
	// allowReplace is consent to what an edit since an earlier run replaces.
	allowReplace bool
	// rebuild says that the site's earlier management cluster is gone for good.
	rebuild bool
	// timeout is unlimited when zero.
	timeout time.Duration
}

func newBootstrapCommand(streams Streams) *cobra.Command {
	var opts bootstrapOptions
	cmd := &cobra.Command{
		Use:   "bootstrap SITE",
		Short: "Create the management cluster, and make it manage itself",
		Long: `Create the management cluster, and make it manage itself:

  1. Check the site and its registry, and that the pivot will replace nothing.
  2. Create a temporary kind cluster, with Flux and Cluster API.
  3. From there, create the machines and give them a network and Flux.
  4. Install the providers on the new cluster.
  5. Move the Cluster API objects to it, and delete the kind cluster.

Wherever it is interrupted, the same command finishes the job. It refuses a site
whose management cluster answers, or whose registry has a release of it.`,
		Example: `  # With simulated machines, and no Docker
  coppice bootstrap site/ --sandbox

  # For real
  coppice bootstrap site/ --kubeconfig ~/.kube/sylva`,
		Args: oneSite,
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.dir = args[0]
			return runBootstrap(cmd.Context(), streams, opts)
		},
	}
	opts.site.register(cmd)
	opts.view.register(cmd)
	cmd.Flags().BoolVar(&opts.sandbox, "sandbox", false, "use local control planes and simulated machines")
	cmd.Flags().StringVar(&opts.crds, "crds", "", "with --sandbox: "+crdsUsage)
	cmd.Flags().StringVar(&opts.kubeconfig, "kubeconfig", "", "save the new cluster's kubeconfig in `FILE` (default ./"+defaultKubeconfig+", or in the sandbox)")
	cmd.Flags().BoolVar(&opts.allowReplace, "allow-replace", false, "when continuing with edited values, consent to what they replace or remove")
	cmd.Flags().BoolVar(&opts.rebuild, "rebuild", false, "the earlier management cluster is gone for good; with --allow-replace, even if it still answers")
	cmd.Flags().DurationVar(&opts.timeout, "timeout", 2*time.Hour, "the longest `TIME` to wait in all; 0 for no limit")
	return cmd
}

func runBootstrap(ctx context.Context, streams Streams, opts bootstrapOptions) error {
	if opts.crds != "" && !opts.sandbox {
		return errors.New("--crds is for the sandbox: add --sandbox, or remove it")
	}
	site, err := opts.site.load(ctx, streams, opts.dir)
	if err != nil {
		return err
	}
	cluster := site.Management()
	gate := newGate(streams, opts.allowReplace)
	if err := fleet.CheckBootstrap(ctx, site, gate.Show); err != nil {
		return err
	}
	run := deploy.BootstrapOptions{Bootstrap: cluster.Bootstrap, Management: cluster.Release, Exclusive: true, Timeout: opts.timeout}
	run.Gate, run.Salted = fleet.BootstrapGate(site, gate), fleet.BootstrapSalt(site)
	if run.Site, err = siteIdentity(opts.dir); err != nil {
		return err
	}
	var already bool
	if err := opts.view.show(streams, "coppice bootstrap "+opts.dir, site, func(report *progress.Reporter, events follow.Sink) (err error) {
		run.Progress, run.Events = report, events
		if run.Host, run.KubeconfigPath, err = bootstrapHost(ctx, report, site, opts); err != nil {
			return err
		}
		if err := keepKubeconfigOutOfGit(ctx, run.KubeconfigPath, opts); err != nil {
			return err
		}
		run.Safeguards = fleet.BootstrapSafeguards(site, fleet.Predecessor{
			Address: apiAddress(run.Host, site), Registry: run.Host.Registry, Gone: opts.rebuild, Replace: opts.rebuild && opts.allowReplace,
		})
		err = deploy.Bootstrap(ctx, run)
		if already = errors.Is(err, deploy.ErrBootstrapped); already {
			return nil
		}
		return err
	}); err != nil {
		return err
	}
	if already {
		fmt.Fprintf(streams.Out, "%s is already bootstrapped, so no release was delivered. Use `coppice apply` to change it.\n", cluster.Release.Cluster)
	} else {
		fmt.Fprintf(streams.Out, "%s is ready and manages itself.\n", cluster.Release.Cluster)
	}
	fmt.Fprintf(streams.Out, "Its kubeconfig is %s\n", run.KubeconfigPath)
	return nil
}

// bootstrapHost returns who provides the bootstrap cluster, and where the new cluster's kubeconfig goes.
func bootstrapHost(ctx context.Context, report *progress.Reporter, site *render.Site, opts bootstrapOptions) (deploy.Host, string, error) {
	if !opts.sandbox {
		host, err := dockerHost(ctx, site.Settings, site.Management())
		if err == nil {
			err = fleet.Preflight(ctx, site, nil, report)
		}
		return host, cmp.Or(opts.kubeconfig, defaultKubeconfig), err
	}
	box, err := startSandbox(ctx, report, opts.crds)
	if err != nil {
		return nil, "", err
	}
	return box.Host(), cmp.Or(opts.kubeconfig, box.ManagementKubeconfigPath()), nil
}

// keepKubeconfigOutOfGit also covers a site that init did not make, or made before it ignored the file.
func keepKubeconfigOutOfGit(ctx context.Context, path string, opts bootstrapOptions) error {
	switch {
	case opts.kubeconfig != "":
		return scaffold.KeepOutOfGit(ctx, path, opts.dir)
	case opts.sandbox:
		// It is among the sandbox's own state.
		return nil
	}
	return scaffold.KeepOutOfGit(ctx, path, ".")
}

// apiAddress returns where the site's management cluster would answer. In the sandbox, that is never an address from the values.
func apiAddress(host deploy.Host, site *render.Site) func(context.Context) string {
	if box, ok := host.(sandbox.Host); ok {
		return func(ctx context.Context) string { return box.Address(ctx, site.Management().Name) }
	}
	return func(context.Context) string { return fleet.APIAddress(site.Management().Release) }
}

// siteIdentity is the same however the directory is spelt.
func siteIdentity(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func dockerHost(ctx context.Context, s settings.Settings, cluster *render.Cluster) (deploy.Host, error) {
	host, err := kind.Connect(ctx, kind.Options{
		Settings:     s,
		Proxy:        kind.Proxy{HTTP: cluster.Proxy.HTTP, HTTPS: cluster.Proxy.HTTPS, NoProxy: cluster.Proxy.NoProxy},
		DockerSocket: cluster.DockerSocket,
		Address:      cluster.BootstrapIP,
		Ports:        kind.HostPorts(cluster.Bootstrap),
	})
	if err != nil {
		return nil, err
	}
	return host, errors.Join(cluster.TooOld(), cluster.Unbootable)
}
