// Package live reads both sides of a plan from a management cluster: what is
// there, and what the API server would make of a release.
package live

import (
	"context"
	"fmt"
	"slices"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// Reading is a cluster as it is, and a release as it would be stored.
type Reading struct {
	Before   *plan.Before
	Units    []plan.Content
	Refusals []plan.Blocker
}

// reader reads one cluster.
type reader struct {
	api     client.Client
	release *release.Release
	// kustomizations are the live units, by name.
	kustomizations map[string]*unstructured.Unstructured
}

// Read compares a release with the cluster. It writes nothing.
// newKinds is set when what is applied first may bring kinds that are not served yet. site may be nil.
func Read(ctx context.Context, api client.Client, r *release.Release, newKinds bool, site plan.Holdings) (*Reading, error) {
	rd := &reader{api: api, release: r}
	before, err := rd.begin(ctx, r.Namespace, r.Cluster)
	if err != nil {
		return nil, err
	}
	trials := make([][]trial, len(r.Units))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i, u := range r.Units {
		group.Go(func() (err error) {
			trials[i], err = rd.tryUnit(groupCtx, u)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	reading := &Reading{Before: before}
	// changing holds the units that may bring new kinds or namespaces, and those after them.
	changing := map[string]bool{}
	for i, u := range r.Units {
		was, will := plan.Content{Name: u.Name}, plan.Content{Name: u.Name}
		changing[u.Name] = newKinds || slices.ContainsFunc(u.DependsOn, func(name string) bool { return changing[name] }) ||
			slices.ContainsFunc(trials[i], trial.installs)
		for _, t := range trials[i] {
			if will.Objects = append(will.Objects, t.result); t.live != nil {
				was.Objects = append(was.Objects, t.live)
			}
			if t.refusal != "" && !rd.provides(t, changing[u.Name]) {
				reading.Refusals = append(reading.Refusals, plan.Blocker{Code: "refused", Message: fmt.Sprintf("%s, of unit %s: %s", plan.RefOf(t.result), u.Name, t.refusal)})
			}
		}
		reading.Units = append(reading.Units, will)
		if u.Name == release.ClusterUnit {
			before.Objects = was.Objects
		}
		if rd.kustomizations[u.Name] != nil {
			before.Units = append(before.Units, was)
		}
	}
	rd.compareRemoteSecrets(ctx, ServersOf(api), reading)
	if err := rd.leftovers(ctx, before, site); err != nil {
		return nil, err
	}
	return reading, rd.cluster(ctx, before)
}

// ReadOrphan reads a cluster that the site no longer describes.
func ReadOrphan(ctx context.Context, api client.Client, cluster client.ObjectKey) (*plan.Before, error) {
	rd := &reader{api: api}
	before, err := rd.begin(ctx, cluster.Namespace, cluster.Name)
	if err != nil {
		return nil, err
	}
	return before, rd.cluster(ctx, before)
}

// Removal works out what a release would remove, without the dry runs of Read, which need the providers.
func Removal(ctx context.Context, api client.Client, r *release.Release) (plan.Removal, error) {
	rd := &reader{api: api, release: r}
	before, err := rd.begin(ctx, r.Namespace, r.Cluster)
	if err != nil || len(rd.kustomizations) == 0 {
		return plan.Removal{}, err
	}
	err = rd.leftovers(ctx, before, nil)
	return before.Removal, err
}

// Clusters lists the clusters that coppice has delivered a release for.
func Clusters(ctx context.Context, api client.Reader) ([]client.ObjectKey, error) {
	units, err := listUnits(ctx, api, client.MatchingLabels{release.UnitLabel: release.ClusterUnit})
	var clusters []client.ObjectKey
	for _, u := range units {
		clusters = append(clusters, client.ObjectKey{Namespace: u.GetNamespace(), Name: u.GetLabels()[release.ClusterLabel]})
	}
	return clusters, err
}

func listUnits(ctx context.Context, api client.Reader, opts ...client.ListOption) ([]*unstructured.Unstructured, error) {
	return kube.List(ctx, api, kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind), opts...)
}

// begin reads the units in a namespace, and learns from them what its cluster is called now.
func (rd *reader) begin(ctx context.Context, namespace, name string) (*plan.Before, error) {
	units, err := listUnits(ctx, rd.api, client.InNamespace(namespace), client.HasLabels{release.UnitLabel, release.ClusterLabel})
	if err != nil {
		return nil, err
	}
	before := &plan.Before{Name: name, Namespace: namespace, Live: true}
	rd.kustomizations = map[string]*unstructured.Unstructured{}
	for _, u := range units {
		rd.kustomizations[u.GetName()] = u
		if u.GetName() == release.ClusterUnit {
			before.Name = u.GetLabels()[release.ClusterLabel]
		}
		if u.GetName() == release.ClusterUnit && kube.SuspendedByCommand(u) && rd.release != nil && rd.release.Context == release.Workload {
			before.Deleting = true
		} else if kube.SuspendedByHand(u) {
			before.Holds = append(before.Holds, fmt.Sprintf("unit %s is suspended", u.GetName()))
		} else if Unfinished(u) {
			before.Unfinished = append(before.Unfinished, u.GetName())
		}
	}
	before.History, err = History(ctx, rd.api, namespace)
	return before, err
}

// Unfinished reports whether Flux has yet to bring a unit to the release that it was last given.
func Unfinished(kustomization *unstructured.Unstructured) bool {
	source, _, _ := unstructured.NestedString(kustomization.Object, "spec", "sourceRef", "name")
	revision, _, _ := unstructured.NestedString(kustomization.Object, "status", "lastAppliedRevision")
	// A release whose health check never passed has been applied all the same.
	attempted, _, _ := unstructured.NestedString(kustomization.Object, "status", "lastAttemptedRevision")
	return !release.IsRevisionOf(revision, source) || attempted != "" && !release.IsRevisionOf(attempted, source)
}

// leftovers adds the units that the release lacks, and what the apply would remove.
func (rd *reader) leftovers(ctx context.Context, before *plan.Before, site plan.Holdings) (err error) {
	now := &state{Servers: ServersOf(rd.api), release: rd.release, cluster: before.Name, units: rd.kustomizations}
	for _, kustomization := range now.Units() {
		if _, stays := rd.release.Unit(kustomization.GetName()); !stays {
			before.Units = append(before.Units, plan.Content{Name: kustomization.GetName(), Objects: []*unstructured.Unstructured{kustomization}})
		}
	}
	before.Removal, err = plan.Remove(ctx, now, rd.release, site)
	before.Limits = append(before.Limits, now.limits...)
	return err
}
