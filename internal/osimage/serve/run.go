package serve

import (
	"context"
	"errors"
	"net"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/osimage/usage"
	"coppice.dev/coppice/internal/release"
)

// requestTimeout ends a request to an API server whose machine has been replaced. It renews the watches too.
const requestTimeout = 2 * time.Minute

// RunOptions says what to serve, and where.
type RunOptions struct {
	Listener net.Listener
	// Releases are a site's. Cluster is a management cluster to follow. Either may be missing.
	Releases []*release.Release
	Cluster  *rest.Config
}

// Run serves until ctx ends, and returns once the downloads have cleaned up.
func (s *Server) Run(ctx context.Context, opts RunOptions) error {
	ctx, cancel := context.WithCancel(ctx)
	defer s.running.Wait()
	defer cancel()
	if err := s.learn(ctx, opts); err != nil {
		return errors.Join(err, opts.Listener.Close())
	}
	return s.listen(ctx, opts.Listener)
}

func (s *Server) learn(ctx context.Context, opts RunOptions) error {
	if opts.Cluster == nil {
		return s.want(ctx, usage.Of(opts.Releases...))
	}
	config := rest.CopyConfig(opts.Cluster)
	config.QPS, config.Timeout, config.WarningHandlerWithContext = -1, requestTimeout, rest.NoWarnings{}
	api, err := client.NewWithWatch(config, client.Options{})
	if err == nil {
		s.running.Go(func() { s.follow(ctx, api, opts.Releases) })
	}
	return err
}
