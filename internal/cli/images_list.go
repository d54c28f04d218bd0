package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/serve"
	"coppice.dev/coppice/internal/osimage/status"
	"coppice.dev/coppice/internal/osimage/store"
	"coppice.dev/coppice/internal/osimage/usage"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// surveyFlags say whose references count, and which server is meant.
type surveyFlags struct {
	site   siteFlags
	target targetFlags
	dir    string
}

func (f *surveyFlags) register(cmd *cobra.Command) {
	f.site.register(cmd)
	f.target.register(cmd)
	cmd.Flags().StringVar(&f.dir, "dir", "", "the `DIR` of a server on this machine, in place of the cluster's server")
}

// survey is what refers to images, and what the server has.
type survey struct {
	// api is nil if no cluster was read, and served if no server has published anything.
	api      client.Client
	served   *status.Status
	releases []*release.Release
	usage    *usage.Usage
}

func (f *surveyFlags) survey(ctx context.Context, streams Streams, args []string, live bool) (*survey, error) {
	site, err := f.site.loadOptional(ctx, streams, args)
	if err != nil {
		return nil, err
	}
	s := &survey{releases: site.Releases()}
	s.usage = usage.Of(s.releases...)
	if live {
		config, err := f.target.config(ctx)
		if err != nil {
			return nil, err
		}
		if s.api, err = kube.Connect(config); err != nil {
			return nil, err
		}
		if site != nil {
			if err := fleet.CheckSite(ctx, s.api, site); err != nil {
				return nil, err
			}
		}
		if err := s.usage.AddCluster(ctx, s.api); err != nil {
			return nil, err
		}
	}
	if f.dir != "" {
		stored, err := serve.Stored(store.Store(f.dir))
		s.served = &stored
		return s, err
	} else if live {
		s.served, err = status.Read(ctx, s.api)
	}
	return s, err
}

func newImagesListCommand(streams Streams) *cobra.Command {
	var flags surveyFlags
	var output string
	cmd := &cobra.Command{
		Use:   "list [SITE]",
		Short: "Show which clusters use which image, and whether it is served",
		Long: `Show each image that a ConfigMap, a template, a machine or a host refers to, or
that the image server has. JSON names the objects.

Without SITE it reads the management cluster. With SITE alone it needs none.
With both, the references of both count.`,
		Example: `  coppice images list --sandbox
  coppice images list site/ -o json`,
		Args: optionalSite,
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := flags.survey(cmd.Context(), streams, args, len(args) == 0 || flags.target != targetFlags{})
			if err != nil {
				return err
			}
			for _, fault := range s.usage.Faults {
				fmt.Fprintln(streams.Err, "warning:", fault)
			}
			if output == "json" {
				return writeJSON(streams.Out, s.usage.Report(s.served))
			}
			return writeImages(streams.Out, s.usage.Report(s.served))
		},
	}
	flags.register(cmd)
	outputFlag(cmd, &output, "text or json", "text", "json")
	return cmd
}

func writeImages(w io.Writer, report usage.Report) error {
	if len(report.Images) == 0 {
		_, err := fmt.Fprintln(w, "No image is in use or served.")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SHA256\tFILE\tSTATE\tSIZE\tCLUSTERS")
	for _, image := range report.Images {
		const most = 5
		size, clusters := "-", strings.Join(image.Clusters[:min(most, len(image.Clusters))], ", ")
		if image.State == status.Served {
			size = humanize.Bytes(uint64(image.Size)) // a file's size is not negative
		}
		if more := len(image.Clusters) - most; more > 0 {
			clusters += fmt.Sprintf(" and %d more", more)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", osimage.Short(image.SHA256), cmp.Or(image.Filename, "-"), image.State, size, cmp.Or(clusters, "(unused)"))
	}
	separator := "\n"
	for _, image := range report.Images {
		if image.Message != "" {
			fmt.Fprintf(table, "%s%s: %s\n", separator, osimage.Short(image.SHA256), image.Message)
			separator = ""
		}
	}
	return table.Flush()
}

type imagesPruneOptions struct {
	surveyFlags
	dryRun  bool
	timeout time.Duration
}

func newImagesPruneCommand(streams Streams) *cobra.Command {
	var opts imagesPruneOptions
	cmd := &cobra.Command{
		Use:   "prune [SITE]",
		Short: "Remove the served images that nothing refers to",
		Long: `Remove the images that no ConfigMap, template, machine or host of the management
cluster refers to, in any namespace. With SITE, those that it names stay too.

The server looks again just before it removes one. If anything cannot be read,
nothing is removed. No other command removes an image, and Glance is left alone.`,
		Example: `  coppice images prune --dry-run
  coppice images prune site/ --dir /srv/images`,
		Args: optionalSite,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runImagesPrune(cmd.Context(), streams, args, opts)
		},
	}
	opts.register(cmd)
	cmd.Flags().BoolVar(&opts.dryRun, "dry-run", false, "only say what would be removed")
	cmd.Flags().DurationVar(&opts.timeout, "timeout", 2*time.Minute, "the longest `TIME` to wait for the server; 0 for no limit")
	return cmd
}

func runImagesPrune(ctx context.Context, streams Streams, args []string, opts imagesPruneOptions) error {
	s, err := opts.survey(ctx, streams, args, true)
	if err == nil {
		err = errors.Join(s.usage.Faults...)
	}
	if err != nil {
		return fmt.Errorf("%w\nNothing was removed", err)
	}
	if s.served == nil {
		return errors.New("no image server has published its images in this cluster. For one on this machine, give --dir")
	}
	report := s.usage.Report(s.served)
	unused := report.Unused()
	if len(unused) == 0 {
		fmt.Fprintln(streams.Out, "Every served image is in use.")
		return nil
	}
	removed, verb := unused, "Removed"
	switch {
	case opts.dryRun:
		verb = "Would remove"
	case opts.dir != "":
		removed, err = serve.Prune(ctx, store.Store(opts.dir), unused, s.api, s.releases)
	default:
		ctx, cancel := watch.WithTimeout(ctx, opts.timeout)
		defer cancel()
		removed, err = status.Prune(ctx, s.api, unused)
	}
	for _, image := range report.Images {
		if name := strings.TrimSpace(osimage.Short(image.SHA256) + " " + image.Filename); slices.Contains(removed, image.SHA256) {
			fmt.Fprintln(streams.Out, verb, name)
		} else if err == nil && slices.Contains(unused, image.SHA256) {
			fmt.Fprintln(streams.Out, "Kept", name+": it has come into use, or is gone already")
		}
	}
	return err
}
