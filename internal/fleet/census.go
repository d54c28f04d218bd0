package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/watch"
)

const (
	// censusParallel is how many clusters are read at once.
	censusParallel = 16
	// censusPatience is how long the final check waits for a cluster, even after an interrupt.
	censusPatience = 30 * time.Second
)

// census is what every cluster held before an apply, whether the plan covers it or not.
type census struct {
	api client.Client
	// releases holds the namespaces of all clusters.
	releases map[string]bool
	// clusters start with the management cluster.
	clusters []countedCluster
}

type countedCluster struct {
	client.ObjectKey
	remote string
	before plan.Census
}

// takeCensus reads every cluster. A workload cluster that is down is left out: the apply may be its repair.
func takeCensus(ctx context.Context, api client.Client, management client.ObjectKey, report *progress.Reporter) (*census, error) {
	c := &census{api: api}
	if err := watch.RetryAWhile(ctx, report, func(ctx context.Context) error {
		keys, err := live.Clusters(ctx, api)
		if err != nil {
			return err
		}
		c.releases, c.clusters = map[string]bool{management.Namespace: true}, []countedCluster{{ObjectKey: management}}
		for _, key := range keys {
			if !c.releases[key.Namespace] {
				c.releases[key.Namespace] = true
				c.clusters = append(c.clusters, countedCluster{ObjectKey: key, remote: plan.Described(key.Namespace, key.Name)})
			}
		}
		c.clusters[0].before, err = live.Census(ctx, api, "", c.releases)
		return err
	}); err != nil {
		return nil, fmt.Errorf("cannot record what the management cluster holds: %w\nNo release was delivered. Run the same command to continue", err)
	}
	_ = each(c.clusters[1:], func(cluster *countedCluster) (err error) { // it warns, and returns no error
		if cluster.before, err = live.Census(ctx, api, cluster.remote, c.releases); err != nil {
			report.Note("warning: %s cannot be read, so the final check leaves out its volumes, namespaces and Secrets: %v", cluster.Name, err)
		}
		return nil
	})
	return c, nil
}

func each(clusters []countedCluster, do func(*countedCluster) error) error {
	errs := make([]error, len(clusters))
	var group errgroup.Group
	group.SetLimit(censusParallel)
	for i := range clusters {
		group.Go(func() error {
			errs[i] = do(&clusters[i])
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	return errors.Join(errs...)
}

// check returns an error if a cluster has lost something that the plan did not name, or can no longer be read.
func (c *census) check(ctx context.Context, p *plan.Plan) error {
	return each(c.clusters, func(cluster *countedCluster) error {
		if cluster.before == nil {
			return nil
		}
		ctx, cancel := watch.WithTimeout(context.WithoutCancel(ctx), censusPatience)
		defer cancel()
		var after plan.Census
		if err := watch.Retry(ctx, nil, func(ctx context.Context) (err error) {
			after, err = live.Census(ctx, c.api, cluster.remote, c.releases)
			return err
		}); err != nil {
			return fmt.Errorf("%s: cannot check that it has lost nothing: %w\nLook at its API server, then run `coppice plan`", cluster.Name, err)
		}
		var lost []string
		for _, ref := range p.Unannounced(cluster.before, after) {
			lost = append(lost, ref.String())
		}
		if len(lost) == 0 {
			return nil
		}
		return fmt.Errorf("%s: OBJECTS WERE DELETED THAT THE PLAN DID NOT NAME: %s\n"+
			"Unless someone deleted them, or a new version of a chart or a source dropped them, this is a fault in coppice: please report it", cluster.Name, strings.Join(lost, ", "))
	})
}

// checked runs a delivery, and then checks every cluster against the plan, however the delivery ended.
func (a *applier) checked(ctx context.Context, deliver func(context.Context) ([]string, error)) (gone []string, err error) {
	management := a.Site.Management()
	before, err := takeCensus(ctx, a.api, client.ObjectKey{Namespace: management.Namespace, Name: management.Name}, a.Progress)
	if err != nil {
		return nil, err
	}
	gone, err = deliver(ctx)
	return gone, errors.Join(err, before.check(ctx, &a.result.Plan))
}
