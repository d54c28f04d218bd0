package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/fetch"
	"coppice.dev/coppice/internal/osimage/glance"
	"coppice.dev/coppice/internal/osimage/lock"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/textfile"
)

func newImagesCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "images",
		Short: "Lock, serve, list, prune and upload OS images",
		Example: `  coppice images lock site/
  coppice images list`,
	}
	cmd.AddCommand(newImagesLockCommand(streams), newImagesListCommand(streams), newImagesServeCommand(streams), newImagesSyncCommand(streams), newImagesPruneCommand(streams))
	return cmd
}

// accessFlags add to what a site says of how to reach its images.
type accessFlags struct {
	caFile   string
	insecure bool
}

func (f *accessFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.caFile, "ca-file", "", "a PEM `FILE` of more authorities to trust for the images' sources")
	cmd.Flags().BoolVar(&f.insecure, "insecure", false, "accept any certificate of a source, and registries without TLS")
}

func (f *accessFlags) client(opts osimage.Access) (*fetch.Client, error) {
	if opts.Insecure = opts.Insecure || f.insecure; f.caFile != "" {
		ca, err := textfile.Read(f.caFile, textfile.MaxSize)
		if err != nil {
			return nil, fmt.Errorf("cannot read --ca-file %s: %w", f.caFile, err)
		}
		opts.CA += "\n" + string(ca)
	}
	return fetch.New(opts)
}

type imagesLockOptions struct {
	site   siteFlags
	access accessFlags
	update bool
}

func newImagesLockCommand(streams Streams) *cobra.Command {
	var opts imagesLockOptions
	cmd := &cobra.Command{
		Use:   "lock SITE",
		Short: "Record what registries say of the site's oci:// images",
		Long: `Record the digest and the attributes of every cluster's oci:// images in
` + osimage.LockFile + `, so that rendering needs no registry.

An image with a cosign_publickey must be signed with that key. If any image
fails, nothing is written. A tag that has moved is reported, with exit status 1,
and keeps its entry until you give --update.

It uses Docker's credentials, and the proxy in HTTPS_PROXY.`,
		Example: `  coppice images lock site/
  coppice images lock site/ --update && coppice plan site/`,
		Args: oneSite,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runImagesLock(cmd.Context(), streams, args[0], opts)
		},
	}
	opts.site.register(cmd)
	opts.access.register(cmd)
	cmd.Flags().BoolVar(&opts.update, "update", false, "follow the tags that have moved, which may replace machines")
	return cmd
}

func (f *siteFlags) images(ctx context.Context, streams Streams, dir string) (*render.Images, error) {
	if f.sylva.catalog == "" {
		if err := errors.Join(f.sylva.refuse(), refusePartOfSite(dir)); err != nil {
			return nil, err
		}
		return render.LoadImages(ctx, dir, f.Options)
	}
	site, err := f.loadSylva(ctx, streams, dir, nil)
	if err != nil {
		return nil, err
	}
	images := &render.Images{Lock: site.Lock(), Access: site.ImageAccess()}
	images.Named, err = site.RegistryImages()
	return images, err
}

func runImagesLock(ctx context.Context, streams Streams, dir string, opts imagesLockOptions) error {
	images, err := opts.site.images(ctx, streams, dir)
	if err != nil {
		return err
	}
	client, err := opts.access.client(images.Access)
	if err != nil {
		return err
	}
	if images.Damaged {
		fmt.Fprintf(streams.Err, "warning: %s is damaged. What cannot be read of it is locked anew, so see `coppice plan` before you apply.\n", osimage.LockFile)
	}
	locked, changes, err := lock.Compute(ctx, client, lock.Options{Images: images.Named, Old: images.Lock, Follow: opts.update})
	if err != nil {
		return fmt.Errorf("%w\nThe lock was not changed", err)
	}
	if opts.site.sylva.catalog != "" {
		// The old side of a plan may use another catalog, and needs its images too.
		maps.Copy(images.Lock, locked)
		locked, changes = images.Lock, slices.DeleteFunc(changes, func(c lock.Change) bool { return c.Action == lock.Removed })
	}
	if err := lock.Write(dir, locked); err != nil {
		return err
	}
	if len(changes) == 0 {
		fmt.Fprintln(streams.Out, "The site has no oci:// image.")
	}
	var outcome error
	for _, c := range changes {
		detail := osimage.Short(cmp.Or(c.To, c.From))
		if c.Action == lock.Moved || c.Action == lock.Updated {
			detail = osimage.Short(c.From) + " -> " + detail
		}
		if c.Signed {
			detail += ", signed"
		}
		if c.Action == lock.Moved {
			outcome = errors.New("a tag has moved, and the lock keeps what it had. To follow it, which may replace machines, give --update")
		}
		fmt.Fprintf(streams.Out, "%-9s  %s (%s)\n", c.Action, c.URI, detail)
	}
	return outcome
}

func newImagesSyncCommand(streams Streams) *cobra.Command {
	var site siteFlags
	var access accessFlags
	cmd := &cobra.Command{
		Use:   "sync SITE",
		Short: "Upload the images of OpenStack clusters to Glance",
		Long: `Upload the images that the site's OpenStack pools have chosen to Glance, with
each cluster's own credentials. Run it before bootstrap, and before an apply
that changes an image.

An image is streamed from its source, and gets the name sha256-CHECKSUM only
once it is verified. One that is there already is left alone.`,
		Example: `  coppice images sync site/
  coppice images sync site/ --cluster brest`,
		Args: oneSite,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runImagesSync(cmd.Context(), streams, args[0], site, access)
		},
	}
	site.register(cmd)
	site.registerCluster(cmd)
	access.register(cmd)
	return cmd
}

func runImagesSync(ctx context.Context, streams Streams, dir string, flags siteFlags, access accessFlags) error {
	site, err := flags.load(ctx, streams, dir)
	if err != nil {
		return err
	}
	releases := site.Releases()
	if flags.Cluster != "" {
		c, err := site.Find(flags.Cluster)
		if err != nil {
			return err
		}
		releases = []*release.Release{c.Release}
	}
	client, err := access.client(site.ImageAccess())
	if err != nil {
		return err
	}
	results, err := glance.SyncAll(ctx, releases, client.Open, progress.New(streams.Err))
	for _, r := range results {
		fmt.Fprintf(streams.Out, "%-8s  %s (%s) for %s\n", r.Action, r.Name, r.ID, r.Cluster)
	}
	if len(results) == 0 && err == nil {
		fmt.Fprintln(streams.Out, "No OpenStack pool takes an image from os_images.")
	}
	return err
}
