package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/explain"
)

type explainOptions struct {
	site   siteFlags
	format string
}

func newExplainCommand(streams Streams) *cobra.Command {
	var opts explainOptions
	cmd := &cobra.Command{
		Use:   "explain SITE KEY",
		Short: "Show a value, and every layer that set it",
		Example: `  coppice explain site/ cluster.proxies.no_proxy
  coppice explain site/ ntp --cluster edge-a
  coppice explain site/ 'no_proxy_additional.10\.0\.0\.0/8' -o json`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runExplain(cmd.Context(), streams, args[0], args[1], opts)
		},
	}
	opts.site.register(cmd)
	opts.site.registerCluster(cmd)
	cmd.Flags().StringVarP(&opts.format, "output", "o", "text", "text or json")
	return cmd
}

func runExplain(ctx context.Context, streams Streams, dir, key string, opts explainOptions) error {
	if err := checkChoice("--output", opts.format, "text", "json"); err != nil {
		return err
	}
	site, err := opts.site.load(ctx, streams, dir)
	if err != nil {
		return err
	}
	c, err := site.Find(opts.site.Cluster)
	if err != nil {
		return err
	}
	e, err := explain.Value(key, c.Layers, c.Value)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	if opts.format == "json" {
		return writeJSON(streams.Out, e)
	}
	_, err = io.WriteString(streams.Out, e.Text())
	return err
}
