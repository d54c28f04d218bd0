package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// prune removes what only earlier releases needed, users before what they use.
func (d *delivery) prune(ctx context.Context) error {
	// These go before their units: afterwards, nothing would tell a rerun whether a unit pruned.
	if err := d.retry(ctx, d.removeRemoteSecrets); err != nil {
		return err
	}
	if err := watch.Until(ctx, d.progress, d.removeUnits); err != nil {
		return err
	}
	if err := watch.Until(ctx, d.progress, d.removePools(d.approval.DeletedPools())); err != nil {
		return err
	}
	if err := watch.Until(ctx, d.progress, d.removeHosts); err != nil {
		return err
	}
	if err := d.retry(ctx, d.finishHandover); err != nil {
		return err
	}
	if err := d.retry(ctx, d.removeUnused); err != nil {
		return err
	}
	return d.retry(ctx, d.removeSources)
}

// removeUnits deletes the units that the release lacks. Flux ignores
// dependencies on deletion, so each waits until its dependents are gone.
func (d *delivery) removeUnits(ctx context.Context) (string, error) {
	stale, err := d.liveUnits(ctx)
	if err != nil {
		return "", err
	}
	if leftover, err := d.uninstalling(ctx); err != nil || leftover != "" {
		return leftover, err
	}
	maps.DeleteFunc(stale, func(name string, _ *unstructured.Unstructured) bool {
		return name == release.ClusterUnit || d.flux.Kustomizations[name] != nil
	})
	if len(stale) == 0 {
		return "", nil
	}
	for _, name := range withoutDependents(stale) {
		if stale[name].GetDeletionTimestamp() == nil {
			if err := remove(ctx, d.api, stale[name]); err != nil {
				return "", err
			}
			d.progress.Note("removing unit %s", name)
		}
	}
	return watch.Plural("unit", slices.Sorted(maps.Keys(stale))) + " to be removed", nil
}

// uninstalling names what is still being uninstalled of a unit that is gone.
// Flux lets a unit go as soon as it has asked for its objects to be deleted.
func (d *delivery) uninstalling(ctx context.Context) (string, error) {
	group := kustomizev1.GroupVersion.Group
	installers, err := d.installers(ctx, client.MatchingLabels{group + "/namespace": d.release.Namespace})
	if err != nil {
		return "", err
	}
	for _, o := range installers {
		if o.GetDeletionTimestamp() == nil {
			continue
		}
		key := client.ObjectKey{Namespace: d.release.Namespace, Name: o.GetLabels()[group+"/name"]}
		if owner, err := kube.Find(ctx, d.api, kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind), key); err != nil {
			return "", err
		} else if owner == nil {
			return kube.Describe(o) + " to be uninstalled", nil
		}
	}
	return "", nil
}

// withoutDependents names the Kustomizations that none of the others depends on.
func withoutDependents(units map[string]*unstructured.Unstructured) []string {
	needed := map[string]bool{}
	for _, o := range units {
		dependencies, _, _ := unstructured.NestedSlice(o.Object, "spec", "dependsOn")
		for _, dependency := range dependencies {
			fields, _ := dependency.(map[string]any)
			name, _ := fields["name"].(string)
			if namespace, _ := fields["namespace"].(string); namespace == "" || namespace == o.GetNamespace() {
				needed[name] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(units)), func(name string) bool { return needed[name] })
}

// removePools deletes the named pools, and awaits the end of their machines.
func (d *delivery) removePools(pools []string) watch.Check {
	// deployments holds the names of the pools' MachineDeployments, which their machines may outlast.
	deployments := map[string]bool{}
	return func(ctx context.Context) (string, error) {
		cluster, err := watch.ReadCluster(ctx, d.api, clusterKey(d.release))
		if err != nil || cluster == nil {
			return "", err
		}
		var going, kept []string
		for _, md := range cluster.Deployments {
			pool := watch.PoolName(&md)
			if !slices.Contains(pools, pool) {
				if !d.holdsPool(pool) {
					kept = append(kept, pool)
				}
				continue
			}
			going, deployments[md.Name] = append(going, pool), true
			if err := d.giver.Deletion(ctx, partsOfPool(cluster, &md)...); err != nil {
				return "", err
			}
			if md.DeletionTimestamp == nil {
				if err := d.api.Delete(ctx, &md); client.IgnoreNotFound(err) != nil {
					return "", fmt.Errorf("cannot delete the pool %s: %w", pool, err)
				}
				d.progress.Note("deleting pool %s", pool)
			}
		}
		machines := 0
		for _, m := range cluster.Machines {
			if deployments[m.Labels[clusterv1.MachineDeploymentNameLabel]] {
				machines++
			}
		}
		if len(going) > 0 || machines > 0 {
			return fmt.Sprintf("%s to be deleted (machines left: %d)", watch.Plural("pool", pools), machines), nil
		}
		if len(kept) > 0 {
			d.progress.Note("keeping %s, which the release does not describe", watch.Plural("pool", kept))
		}
		return "", nil
	}
}

// removeHosts deletes the bare-metal hosts that the release no longer has,
// while their BMC Secrets are still there. It never deletes one that is in use.
func (d *delivery) removeHosts(ctx context.Context) (string, error) {
	hosts, err := kube.Hosts(ctx, d.api, d.release.Namespace)
	if err != nil {
		return "", err
	}
	unit, _ := d.release.Unit(release.ClusterUnit)
	var going []string
	for _, host := range hosts {
		if !release.AppliedBy(host, unit.Name) || slices.ContainsFunc(unit.Objects, func(o *unstructured.Unstructured) bool { return kube.Describe(o) == kube.Describe(host) }) {
			continue
		}
		if going = append(going, host.GetName()); host.GetDeletionTimestamp() != nil {
			continue
		}
		if consumer, _, _ := unstructured.NestedString(host.Object, "spec", "consumerRef", "name"); consumer != "" {
			return "", fmt.Errorf("the host %s has been given to %s meanwhile, so it is not removed: put it back in the site", host.GetName(), consumer)
		}
		if err := d.api.Delete(ctx, host, client.Preconditions{ResourceVersion: new(host.GetResourceVersion())}); client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("cannot delete the host %s: %w", host.GetName(), err)
		}
	}
	if len(going) == 0 {
		return "", nil
	}
	return watch.Plural("host", going) + " to be removed", nil
}

// liveSources returns the cluster's sources of either kind, since an earlier release may have had the other.
func (d *delivery) liveSources(ctx context.Context) ([]*unstructured.Unstructured, error) {
	var sources []*unstructured.Unstructured
	for _, kind := range release.SourceKinds() {
		found, err := listOwn(ctx, d.api, kind, d.release.Namespace, d.release.Cluster)
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	return sources, nil
}

// removeSources deletes the sources of earlier releases that no unit reads.
func (d *delivery) removeSources(ctx context.Context) error {
	units, err := d.liveUnits(ctx)
	if err != nil {
		return err
	}
	read := map[string]bool{d.flux.Source.GetName(): true}
	for _, o := range units {
		read[sourceOf(o)] = true
	}
	sources, err := d.liveSources(ctx)
	if err != nil {
		return err
	}
	var unread []*unstructured.Unstructured
	used, unused := mentions{}, mentions{}
	for _, source := range sources {
		refs := []any{release.At(source.Object, "spec", "secretRef"), release.At(source.Object, "spec", "certSecretRef")}
		if read[source.GetName()] {
			used.add(refs)
		} else {
			unused.add(refs)
			unread = append(unread, source)
		}
	}
	// The registry's credentials go with the last source that has them, and first, so that a rerun finds them.
	var credentials []*unstructured.Unstructured
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		if !used[name] {
			credentials = append(credentials, secretNamed(d.release.Namespace, name))
		}
	}
	for _, o := range slices.Concat(credentials, unread) {
		if err := remove(ctx, d.api, o); err != nil {
			return err
		}
	}
	return nil
}
