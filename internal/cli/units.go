package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/catalog"
	"coppice.dev/coppice/internal/render"
)

type unitsOptions struct {
	site   siteFlags
	format string
}

func newUnitsCommand(streams Streams) *cobra.Command {
	var opts unitsOptions
	cmd := &cobra.Command{
		Use:   "units [SITE]",
		Short: "List the units, with their state and dependencies",
		Long: `List a cluster's units: which are enabled, at what version, and what each waits for.
With no SITE it lists the built-in catalog, as a management cluster in Docker has it.
It needs no cluster.`,
		Example: `  coppice units
  coppice units site/ --cluster edge-a
  coppice units site/ --set units.monitoring.enabled=true -o json`,
		Args: optionalSite,
		RunE: func(cmd *cobra.Command, args []string) error { return runUnits(cmd.Context(), streams, args, opts) },
	}
	opts.site.register(cmd)
	opts.site.registerCluster(cmd)
	outputFlag(cmd, &opts.format, "text or json", "text", "json")
	return cmd
}

func runUnits(ctx context.Context, streams Streams, args []string, opts unitsOptions) error {
	units, err := opts.units(ctx, streams, args)
	if err != nil {
		return err
	}
	if opts.format == "json" {
		return writeJSON(streams.Out, map[string]any{"format": 1, "units": units})
	}
	return writeUnits(streams.Out, units)
}

func (o unitsOptions) units(ctx context.Context, streams Streams, args []string) ([]catalog.Summary, error) {
	site, err := o.site.loadOptional(ctx, streams, args)
	if err != nil {
		return nil, err
	} else if site == nil {
		return render.BuiltInUnits("capd")
	}
	c, err := site.Find(o.site.Cluster)
	if err != nil {
		return nil, err
	}
	return c.Units(), nil
}

func writeUnits(w io.Writer, units []catalog.Summary) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "UNIT\tSTATE\tVERSION\tDEPENDS ON\tDESCRIPTION")
	for _, u := range units {
		state := "disabled"
		if u.Enabled {
			state = "enabled"
		}
		description := strings.Join(strings.Fields(u.Description), " ")
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", u.Name, state, cmp.Or(u.Version, "-"), cmp.Or(strings.Join(u.DependsOn, ","), "-"), cmp.Or(description, "-"))
	}
	return table.Flush()
}
