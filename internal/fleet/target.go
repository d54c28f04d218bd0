package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/lease"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/watch/follow"
)

// Target is a management cluster, and how to work on it.
type Target struct {
	Config   *rest.Config
	Registry *registry.Registry
	// Real is set unless the infrastructure is the sandbox's. Its services may then be asked.
	Real bool
	// Timeout bounds the work on each cluster. Zero means no limit.
	Timeout  time.Duration
	Progress *progress.Reporter
	// Events gets the state of units and machines meanwhile. It may be nil.
	Events follow.Sink
}

// Connect returns a client of the site's management cluster, if the configuration reaches that one.
func Connect(ctx context.Context, config *rest.Config, site *render.Site) (client.Client, error) {
	api, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	// The cluster is checked under the name that it has. If the site gives another, the plan says so.
	clusters, err := live.Clusters(ctx, api)
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("cannot use the management cluster: %w", err)
	}
	current := *site.Management().Release
	if i := slices.IndexFunc(clusters, func(key client.ObjectKey) bool { return key.Namespace == current.Namespace }); i >= 0 {
		current.Cluster = clusters[i].Name
	}
	if err := deploy.CheckManagement(ctx, api, &current); err != nil {
		return nil, err
	}
	return api, checkSameSite(ctx, api, site, clusters)
}

// hold connects, and takes the lease that keeps two commands from writing at once.
func (t Target) hold(ctx context.Context, site *render.Site) (client.Client, *lease.Held, error) {
	api, err := Connect(ctx, t.Config, site)
	if err != nil {
		return nil, nil, err
	}
	held, err := lease.Acquire(ctx, api, lease.Options{Key: client.ObjectKey{Namespace: site.Management().Namespace, Name: lease.Name}, Progress: t.Progress})
	return api, held, err
}
