package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch"
)

// withKeptSalts returns a site whose clusters have the salts that coppice keeps for them. It writes nothing.
func withKeptSalts(ctx context.Context, api client.Reader, site *render.Site) (*render.Site, error) {
	clusters := slices.Clone(site.Clusters)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(4, runtime.GOMAXPROCS(0)))
	for i, c := range site.Clusters {
		if c.Release.Salt.Own {
			continue
		}
		group.Go(func() error {
			kept, err := live.Salt(ctx, api, c.Namespace)
			if err == nil {
				clusters[i], err = c.WithSalt(cmp.Or(kept, release.PendingKey))
			}
			return err
		})
	}
	err := group.Wait()
	return site.WithClusters(clusters), err
}

// makeSalts gives a salt to each planned cluster that has none, and makes the salted site the one to deliver.
func (a *applier) makeSalts(ctx context.Context) error {
	clusters, renamed := slices.Clone(a.result.site.Clusters), false
	for i, c := range clusters {
		if _, selected := a.result.seen[c.Namespace]; !selected || c.Release.Salt.Keyed() {
			continue
		}
		renamed = renamed || c.HasStandIns()
		if err := watch.RetryAWhile(ctx, a.Progress, func(ctx context.Context) error {
			kept, err := live.KeepSalt(ctx, a.api, c.Namespace, rand.Text())
			if err == nil {
				clusters[i], err = c.WithSalt(kept)
			}
			return err
		}); err != nil {
			return fmt.Errorf("%w\nNo release was delivered. Run the same command to continue", err)
		}
	}
	a.Site = a.Site.WithClusters(clusters)
	if !renamed {
		return nil
	}
	fresh, err := a.plan(ctx)
	if err != nil {
		return err
	}
	if err := a.result.stillHolds(fresh); err != nil {
		return fmt.Errorf("the cluster has changed since the plan: %w\nNo release was delivered. Run the same command for a new plan", err)
	}
	a.result = fresh
	return nil
}

// BootstrapSalt returns deploy's Salted for a site. The first holder that has a salt gives it to the
// others, so it outlasts an interruption and the pivot. The site's management cluster gets it too.
func BootstrapSalt(site *render.Site) func(context.Context, ...client.Client) (bootstrap, management *release.Release, err error) {
	return func(ctx context.Context, holders ...client.Client) (bootstrap, management *release.Release, err error) {
		c := site.Management()
		if c.Release.Salt.Own {
			return c.Bootstrap, c.Release, nil
		}
		salt := rand.Text()
		for _, api := range holders {
			if err := watch.Retry(ctx, nil, func(ctx context.Context) error {
				kept, err := live.KeepSalt(ctx, api, c.Namespace, salt)
				salt = cmp.Or(kept, salt)
				return err
			}); err != nil {
				return nil, nil, err
			}
		}
		if c, err = c.WithSalt(salt); err != nil {
			return nil, nil, err
		}
		site.Clusters[0] = c
		return c.Bootstrap, c.Release, nil
	}
}

// siteDigests returns a cluster's parts of a saved plan's basis. The first is the same offline and live.
func siteDigests(c *render.Cluster, units []plan.Content) (public, secret string, err error) {
	unsalted := units
	if c.Unsalted() != c {
		unsalted, err = plan.ContentOf(c.Unsalted().Release)
	}
	return publicDigest(c, unsalted, nil), secretDigest(c, units), err
}

// publicDigest covers the content of Secrets only if the site has a salt to key it with.
func publicDigest(c *render.Cluster, units []plan.Content, machines []rollout.Machine) string {
	if salt := c.Release.Salt; salt.Own {
		return salt.Digest(plan.Digest(units, machines))
	}
	masked := make([]plan.Content, len(units))
	for i, u := range units {
		masked[i].Objects = make([]*unstructured.Unstructured, len(u.Objects))
		for j, o := range u.Objects {
			masked[i].Objects[j] = release.Masked(o)
		}
	}
	return plan.Digest(masked, machines)
}

// secretDigest covers what publicDigest leaves out, if the cluster keeps a salt.
func secretDigest(c *render.Cluster, units []plan.Content) string {
	if salt := c.Release.Salt; salt.Keyed() && !salt.Own {
		return salt.Digest(plan.Digest(units, nil))
	}
	return ""
}
