package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/explain"
	"coppice.dev/coppice/internal/values"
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
		Args: takes(2, 2, "two arguments, the site's directory and a key"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runExplain(cmd.Context(), streams, args[0], args[1], opts)
		},
	}
	opts.site.register(cmd)
	opts.site.registerCluster(cmd)
	outputFlag(cmd, &opts.format, "text or json", "text", "json")
	return cmd
}

func runExplain(ctx context.Context, streams Streams, dir, key string, opts explainOptions) error {
	name, layers, resolve, err := opts.cluster(ctx, streams, dir)
	if err != nil {
		return err
	}
	e, err := explain.Value(key, layers, resolve)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if opts.format == "json" {
		return writeJSON(streams.Out, e)
	}
	_, err = io.WriteString(streams.Out, e.Text())
	return err
}

// cluster returns the chosen cluster's name, the layers of its values, and what evaluates one.
func (o explainOptions) cluster(ctx context.Context, streams Streams, dir string) (string, []*values.Node, func(...string) *values.Node, error) {
	if o.site.sylva.catalog != "" {
		site, err := o.site.loadSylva(ctx, streams, dir, nil)
		if err != nil {
			return "", nil, nil, err
		}
		c, err := site.Find(o.site.Cluster)
		if err != nil {
			return "", nil, nil, err
		}
		return c.Name, c.Layers(false), c.Value, nil
	}
	site, err := o.site.load(ctx, streams, dir)
	if err != nil {
		return "", nil, nil, err
	}
	c, err := site.Find(o.site.Cluster)
	if err != nil {
		return "", nil, nil, err
	}
	return c.Name, c.Layers, c.Value, nil
}
