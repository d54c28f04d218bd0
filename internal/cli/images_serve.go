package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"coppice.dev/coppice/internal/fleet"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/osimage/serve"
	"coppice.dev/coppice/internal/osimage/store"
)

type imagesServeOptions struct {
	site              siteFlags
	target            targetFlags
	access            accessFlags
	inCluster         bool
	dir, listen       string
	certFile, keyFile string
}

func newImagesServeCommand(streams Streams) *cobra.Command {
	var opts imagesServeOptions
	cmd := &cobra.Command{
		Use:   "serve [SITE] --dir DIR",
		Short: "Download, verify and serve OS images to bare-metal hosts",
		Long: `Serve OS images at /SHA256/FILENAME, until interrupted. An image is downloaded,
unpacked and verified before it is served, and tried again if that fails.
Everything in --dir stays served until ` + "`coppice images prune`" + ` removes it.

With SITE it downloads what the site's bare-metal clusters need. With
--kubeconfig it follows a management cluster: what each namespace refers to is
downloaded, and the outcome is published there. The unit os-image-server runs
it that way, so disable that unit if you run your own.`,
		Example: `  coppice images serve site/ --dir /srv/images
  coppice images serve --kubeconfig management-cluster-kubeconfig --dir /srv/images \
    --listen :8443 --tls-cert images.crt --tls-key images.key`,
		Args: optionalSite,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runImagesServe(cmd.Context(), streams, args, opts)
		},
	}
	opts.site.register(cmd)
	opts.access.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&opts.target.kubeconfig, "kubeconfig", "", "follow the management cluster of this kubeconfig `FILE`")
	flags.BoolVar(&opts.inCluster, "in-cluster", false, "follow the cluster that this pod runs on")
	flags.StringVar(&opts.dir, "dir", "", "the `DIR` that holds the images")
	flags.StringVar(&opts.listen, "listen", "127.0.0.1:8080", "the `ADDRESS` to listen on; :PORT is every interface")
	flags.StringVar(&opts.certFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	flags.StringVar(&opts.keyFile, "tls-key", "", "the PEM `FILE` with its key")
	annotate(cmd, "tls-cert", needsKey, "tls-key")
	annotate(cmd, "tls-key", needsKey, "tls-cert")
	annotate(cmd, "kubeconfig", excludesKey, "in-cluster")
	return cmd
}

func runImagesServe(ctx context.Context, streams Streams, args []string, opts imagesServeOptions) error {
	if opts.dir == "" {
		return errors.New("give --dir, a directory with room for the images")
	}
	site, err := opts.site.loadOptional(ctx, streams, args)
	if err != nil {
		return err
	}
	run := serve.RunOptions{Releases: site.Releases()}
	var access osimage.Access
	if site != nil {
		access = site.ImageAccess()
	}
	switch {
	case opts.inCluster:
		run.Cluster, err = rest.InClusterConfig()
	case opts.target.kubeconfig != "":
		run.Cluster, err = opts.target.config(ctx)
	case site == nil:
		err = errors.New("nothing says what to serve: give a site's directory, or --kubeconfig")
	}
	if err != nil {
		return err
	}
	if site != nil && run.Cluster != nil {
		api, err := kube.Connect(run.Cluster)
		if err != nil {
			return err
		}
		// Machines need their images most while the cluster cannot be read, so only a clear answer stops the server.
		if err := fleet.CheckSite(ctx, api, site); errors.Is(err, fleet.ErrOtherSite) {
			return err
		}
	}
	client, err := opts.access.client(access)
	if err != nil {
		return err
	}
	var secure *tls.Config
	if opts.certFile != "" {
		if secure, err = serve.Certificate(opts.certFile, opts.keyFile); err != nil {
			return err
		}
	}
	dir := store.Store(opts.dir)
	release, err := dir.Claim()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", opts.listen)
	if err != nil {
		return errors.Join(fmt.Errorf("%w: give another --listen", err), release())
	}
	scheme := "http"
	if run.Listener = listener; secure != nil {
		scheme, run.Listener = "https", tls.NewListener(listener, secure)
	}
	fmt.Fprintf(streams.Out, "Listening on %s://%s\n", scheme, listener.Addr())
	server := serve.New(serve.Options{Store: dir, Open: client.Open, Log: slog.New(slog.NewTextHandler(streams.Err, nil))})
	return errors.Join(server.Run(ctx, run), release())
}
