package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/values"
	"coppice.dev/coppice/internal/watch"
)

// DeleteOptions describes the deletion of a workload cluster.
type DeleteOptions struct {
	Target
	Site *render.Site
	// Cluster is its name or its namespace. The site need not describe it any more.
	Cluster      string
	AbandonUnits bool
	// Confirm is shown what would be deleted, and returns an error unless it may be.
	// The plan holds what goes beyond the cluster and its namespace.
	Confirm func(ctx context.Context, deletion deploy.Approval) error
}

// Delete removes a workload cluster, once it is confirmed.
func Delete(ctx context.Context, opts DeleteOptions) error {
	api, held, err := opts.hold(ctx, opts.Site)
	if err != nil {
		return err
	}
	defer held.Release(ctx)
	ctx, stop := held.Guard(ctx)
	defer stop()

	var (
		key      client.ObjectKey
		deletion deploy.Approval
	)
	err = watch.RetryAWhile(ctx, opts.Progress, func(ctx context.Context) (err error) {
		if err := checkFixedFacts(ctx, api, opts.Site); err != nil {
			return err
		}
		if key, err = findWorkload(ctx, api, opts.Site, opts.Cluster); err != nil {
			return err
		}
		deletion, err = planDeletion(ctx, api, opts, key)
		return err
	})
	if errors.Is(err, errGone) {
		opts.Progress.Step("Nothing is left of %s", opts.Cluster)
		return nil
	} else if err != nil {
		return err
	}
	if err := opts.Confirm(ctx, deletion); err != nil {
		return err
	}
	defer opts.Progress.Done()
	return deploy.Delete(ctx, api, deploy.DeleteOptions{
		Config: opts.Config, Approval: deletion, AbandonUnits: opts.AbandonUnits, Timeout: opts.Timeout, Progress: opts.Progress, Events: opts.Events,
	})
}

// planDeletion returns what deleting a cluster takes, or why it may not be deleted.
func planDeletion(ctx context.Context, api client.Client, opts DeleteOptions, key client.ObjectKey) (deletion deploy.Approval, err error) {
	records, err := live.Records(ctx, api)
	if err != nil {
		return deletion, err
	}
	// The site's locks hold for a cluster that it no longer describes, and that has no record.
	records[key.Namespace] = live.Record{Cluster: key.Name, Locked: records[key.Namespace].Locked}
	locks := locksOf(opts.Site, records)
	if locked := locks.of(key.Namespace); len(locked) > 0 {
		return deletion, fmt.Errorf("%s is locked, so nothing was deleted. First %s", locked[0], plan.HowToUnlock(locked[0]))
	}
	if err := checkDeletable(ctx, api, opts.Site, key); err != nil {
		return deletion, err
	}
	var removal plan.Removal
	if !opts.AbandonUnits {
		var others []*release.Release
		for _, c := range opts.Site.Clusters {
			if c.Namespace != key.Namespace {
				others = append(others, c.Release)
			}
		}
		if removal, err = live.Deletion(ctx, api, key, plan.HoldingsOf(slices.Values(others))); err != nil {
			return deletion, err
		}
	}
	deletion.Cluster = plan.Deletion(&plan.After{Name: key.Name, Namespace: key.Namespace}, afterOf(opts.Site.Management()), removal, locks.all())
	if len(deletion.Blockers) > 0 {
		return deletion, fmt.Errorf("%s\nNothing was deleted. With --abandon-units, no unit is uninstalled", deletion.Blockers[0].Message)
	}
	deletion.Machines, err = live.Machines(ctx, api, key)
	return deletion, err
}

func checkDeletable(ctx context.Context, api client.Client, site *render.Site, key client.ObjectKey) error {
	owners, err := live.ReadOwners(ctx, api)
	if err != nil {
		return err
	}
	if owners.Sylva(key.Namespace) {
		return fmt.Errorf("the namespace %s belongs to Sylva's chart, so nothing was deleted: remove that cluster with Sylva's scripts", key.Namespace)
	}
	if err := checkAlone(ctx, api, site, key); err != nil {
		return err
	}
	cluster, err := watch.ReadCluster(ctx, api, key)
	if cluster != nil && cluster.Paused() != "" {
		return fmt.Errorf("%s is paused, so its machines could not go and nothing was deleted: unpause it first", cluster.Paused())
	}
	return err
}

// checkAlone refuses to delete a cluster whose namespace would take more than that cluster with it.
func checkAlone(ctx context.Context, api client.Reader, site *render.Site, key client.ObjectKey) error {
	management, err := plan.ContentOf(site.Management().Release)
	if err != nil {
		return err
	}
	occupant := plan.Occupant(management, key.Namespace)
	var clusters clusterv1.ClusterList
	if err := api.List(ctx, &clusters, client.InNamespace(key.Namespace)); err != nil {
		return fmt.Errorf("cannot list the clusters in %s: %w", key.Namespace, err)
	}
	for _, c := range clusters.Items {
		if c.Name != key.Name {
			occupant = "the Cluster " + c.Name
		}
	}
	if occupant != "" {
		return fmt.Errorf("the namespace %s would take %s with it, so nothing was deleted: move or remove that first", key.Namespace, occupant)
	}
	return nil
}

func findWorkload(ctx context.Context, api client.Reader, site *render.Site, name string) (client.ObjectKey, error) {
	clusters, err := live.Clusters(ctx, api)
	if err != nil {
		return client.ObjectKey{}, err
	}
	var names []string
	for _, key := range clusters {
		names = append(names, key.Name)
	}
	found := slices.DeleteFunc(clusters, func(key client.ObjectKey) bool { return key.Name != name && key.Namespace != name })
	switch {
	case len(found) == 0:
		if key, err := findRemains(ctx, api, site, name); err != nil || key.Name != "" {
			return key, err
		}
		err = fmt.Errorf("the management cluster runs no cluster %s. %s", name, values.Suggest(name, names))
	case len(found) > 1:
		err = fmt.Errorf("%s could mean %s or %s: give the namespace of the one to delete", name, found[0], found[1])
	case found[0].Namespace == site.Management().Namespace:
		err = errors.New("only a workload cluster can be deleted: the management cluster would have to delete itself")
	default:
		return found[0], nil
	}
	return client.ObjectKey{}, err
}

// errGone says that the site describes a cluster of which nothing exists, as after a deletion.
var errGone = errors.New("the cluster is gone")

// findRemains finds a cluster that has no unit cluster: one whose deletion was
// interrupted in its last step, or whose first apply was in its first. It returns
// no key for a namespace that may be someone else's.
func findRemains(ctx context.Context, api client.Reader, site *render.Site, name string) (client.ObjectKey, error) {
	key := client.ObjectKey{Namespace: name, Name: name}
	described := slices.IndexFunc(site.Clusters, func(c *render.Cluster) bool { return c.Name == name || c.Namespace == name })
	if described >= 0 {
		key = client.ObjectKey{Namespace: site.Clusters[described].Namespace, Name: site.Clusters[described].Name}
	}
	if key.Namespace == site.Management().Namespace || len(validation.IsDNS1123Label(key.Namespace)) > 0 {
		return client.ObjectKey{}, nil
	}
	namespace, err := kube.Find(ctx, api, corev1.SchemeGroupVersion.WithKind("Namespace"), client.ObjectKey{Name: key.Namespace})
	switch {
	case err != nil:
	case namespace == nil && described >= 0:
		err = errGone
	case namespace == nil:
	case namespace.GetDeletionTimestamp() != nil && described >= 0:
		return key, nil
	default:
		var history []plan.Applied
		if history, err = live.History(ctx, api, key.Namespace); len(history) > 0 {
			return key, nil
		}
	}
	return client.ObjectKey{}, err
}
