package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/rollout"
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
	Confirm func(ctx context.Context, cluster client.ObjectKey, machines []rollout.Machine) error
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

	key, err := findWorkload(ctx, api, opts.Site, opts.Cluster)
	if err != nil {
		return err
	}
	for _, lock := range opts.Site.Settings.Locked {
		if name, _, _ := strings.Cut(lock, "/"); name == key.Name || name == key.Namespace {
			return fmt.Errorf("%s is locked in coppice.yaml, so nothing was deleted: lift the lock first", lock)
		}
	}
	if err := checkAlone(ctx, api, opts.Site, key); err != nil {
		return err
	}
	if cluster, err := watch.ReadCluster(ctx, api, key); err != nil {
		return err
	} else if cluster != nil && cluster.Paused() != "" {
		return fmt.Errorf("%s is paused, so its machines could not go and nothing was deleted: unpause it first", cluster.Paused())
	}
	machines, err := live.Machines(ctx, api, key)
	if err != nil {
		return err
	}
	opts.Progress.Done()
	if err := opts.Confirm(ctx, key, machines); err != nil {
		return err
	}
	defer opts.Progress.Done()
	return deploy.Delete(ctx, api, deploy.DeleteOptions{
		Config: opts.Config, Cluster: key, AbandonUnits: opts.AbandonUnits, Timeout: opts.Timeout, Progress: opts.Progress, Events: opts.Events,
	})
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
