package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/fleet"
)

func newLintCommand(streams Streams) *cobra.Command {
	var flags siteFlags
	var strict bool
	cmd := &cobra.Command{
		Use:   "lint SITE",
		Short: "Report every mistake in a site",
		Long: `Report every mistake in a site, with its file and line. It needs no cluster.
It exits 1 on errors, and 0 on warnings alone unless --strict is given.`,
		Example: `  coppice lint site/
  coppice lint site/ -f proposed.yaml
  coppice lint site/ --catalog sylva-core/`,
		Args: oneSite,
		RunE: func(cmd *cobra.Command, args []string) error {
			lint := func(streams Streams) error { return runLint(cmd.Context(), streams, args[0], flags) }
			if strict {
				return strictly(streams, lint)
			}
			return lint(streams)
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "exit 1 on warnings too")
	flags.register(cmd)
	flags.registerClusters(cmd)
	return cmd
}

func runLint(ctx context.Context, streams Streams, dir string, flags siteFlags) error {
	if flags.sylva.catalog != "" {
		return lintSylva(ctx, streams, dir, flags)
	}
	site, err := flags.load(ctx, streams, dir)
	if err != nil {
		return err
	}
	result, err := fleet.Fresh(ctx, fleet.Options{Site: site, Clusters: flags.Clusters})
	if err != nil {
		return err
	}
	for _, c := range result.Clusters {
		for _, b := range c.Blockers {
			fmt.Fprintf(streams.Err, "%s: %s\n", cmp.Or(b.Source, c.Name), b.Message)
		}
	}
	if result.Summary.Blockers > 0 {
		return exitCode(1)
	}
	sayClean(streams.Out, site.UncheckedCharts())
	return nil
}

func sayClean(out io.Writer, unchecked []string) {
	fmt.Fprintln(out, "No errors.")
	if len(unchecked) > 0 {
		fmt.Fprintf(out, "Not checked: the values that you give the charts of %s. Only a chart knows its own keys.\n", strings.Join(unchecked, ", "))
	}
}
