package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/scaffold"
)

func newInitCommand(streams Streams) *cobra.Command {
	var opts scaffold.Options
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Write a new site",
		Long: `Write a commented site for a pair of providers. It lints clean and bootstraps in
the sandbox as it is. For real machines, replace the values marked EDIT.
It writes nothing if one of its files is already there.`,
		Example: `  coppice init site/
  coppice init site/ --infra metal3 --bootstrap rke2`,
		Args: takes(1, 1, "one argument, the new site's directory"),
		RunE: func(_ *cobra.Command, args []string) error { return runInit(streams, args[0], opts) },
	}
	cmd.Flags().StringVar(&opts.Infrastructure, "infra", "capd", "the machines' `PROVIDER`: capd (docker), capo (openstack) or capm3 (metal3)")
	cmd.Flags().StringVar(&opts.Bootstrap, "bootstrap", "cabpk", "Kubernetes' `PROVIDER`: cabpk (kubeadm), cabpr (rke2) or cabpck (ck8s)")
	completeWith(cmd, "infra", oneOf("capd", "capo", "capm3", "docker", "openstack", "metal3"))
	completeWith(cmd, "bootstrap", oneOf("cabpk", "cabpr", "cabpck", "kubeadm", "rke2", "ck8s"))
	return cmd
}

func runInit(streams Streams, dir string, opts scaffold.Options) error {
	written, err := scaffold.Write(dir, opts)
	if err != nil {
		return err
	}
	for _, f := range written {
		fmt.Fprintln(streams.Out, filepath.Join(dir, f.Name))
	}
	fmt.Fprintf(streams.Err, "Try it with: %s\n", commandLine("bootstrap", dir, "--sandbox"))
	return nil
}
