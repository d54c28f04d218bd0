// Package overview sums up every cluster that a management cluster runs.
package overview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/watch/event"
	"coppice.dev/coppice/internal/watch/mirror"
	"coppice.dev/coppice/internal/watch/secrets"
	"coppice.dev/coppice/internal/watch/trace"
)

// Format is the version of a Fleet in JSON.
const Format = 1

// Fleet is the state of all clusters at one moment.
type Fleet struct {
	Format   int       `json:"format"`
	Clusters []Cluster `json:"clusters"`
	// KubeconfigExpires is when the client certificate that it was read with ends, if there is one.
	KubeconfigExpires time.Time `json:"kubeconfigExpires,omitzero"`
}

// Cluster is a Cluster and the units of its namespace. A namespace with units and no Cluster has one without a name.
type Cluster struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Ready     bool   `json:"ready"`
	// Versions are of Kubernetes. They and Images are those of the machines, so a rollout has two.
	Versions []string        `json:"versions"`
	Images   []string        `json:"images"`
	Machines event.Count     `json:"machines"`
	Units    event.Count     `json:"units"`
	Blockers []event.Blocker `json:"blockers"`
	// Held are the machines that the guard holds.
	Held []rollout.Hold `json:"held,omitempty"`
	// Certificates is when the first of the control plane's ends.
	Certificates *rollout.Expiry `json:"certificates,omitempty"`
}

// Read reads the clusters of one namespace, or of all. It takes one list of each kind, however many clusters there are.
func Read(ctx context.Context, config *rest.Config, namespace string) (*Fleet, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	api, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	opts := mirror.Options[trace.Object]{Config: config, Digest: trace.Digest}
	if namespace == "" {
		opts.Everywhere = trace.Fleetwide
	}
	objects, err := mirror.New(ctx, opts)
	if err != nil {
		return nil, err
	}
	known := secrets.From(api)
	// Each round may lead to kinds that the one before did not know it needed.
	for {
		var fleet *Fleet
		if objects.Study(func() { fleet, err = sum(ctx, objects, known, namespace) }) {
			if err != nil {
				return nil, fmt.Errorf("cannot read the cluster at %s: %w\nCheck the kubeconfig. If its user may read one namespace only, give -n", config.Host, err)
			}
			fleet.KubeconfigExpires = kube.Expiry(config)
			return fleet, fleet.confirmHolds(ctx, api)
		}
		for !objects.Settled() {
			select {
			case <-ctx.Done():
				return nil, fmt.Errorf("cannot read the cluster at %s: %w", config.Host, context.Cause(ctx))
			case <-objects.Changed():
			}
		}
	}
}

// confirmHolds drops the holds unless the guard is there to hold anything. Most fleets have none, and then it is not read.
func (f *Fleet) confirmHolds(ctx context.Context, api client.Client) error {
	if !slices.ContainsFunc(f.Clusters, func(c Cluster) bool { return len(c.Held) > 0 }) {
		return nil
	}
	refuses, err := guard.KnownToRefuse(ctx, api)
	if !refuses {
		for i := range f.Clusters {
			f.Clusters[i].Held = nil
		}
	}
	return err
}

func sum(ctx context.Context, objects trace.Objects, known *secrets.Known, only string) (*Fleet, error) {
	units, clusters := map[string][]trace.Ref{}, map[string][]trace.Ref{}
	var unreadable error
	for _, kind := range []schema.GroupKind{trace.Kustomization, trace.HelmRelease, trace.Cluster} {
		list, err := objects.List(kind, only)
		unreadable = cmp.Or(unreadable, err)
		for _, o := range list {
			if kind == trace.Cluster {
				clusters[o.Namespace] = append(clusters[o.Namespace], o.Ref)
			} else if !o.Wrapped() {
				units[o.Namespace], clusters[o.Namespace] = append(units[o.Namespace], o.Ref), nil
			}
		}
	}
	fleet := &Fleet{Format: Format, Clusters: []Cluster{}}
	for _, namespace := range slices.Sorted(maps.Keys(clusters)) {
		refs := clusters[namespace]
		if len(refs) == 0 {
			refs = []trace.Ref{{Namespace: namespace}}
		}
		for _, ref := range refs {
			cluster, err := sumCluster(ctx, objects, known, ref, units[namespace])
			fleet.Clusters, unreadable = append(fleet.Clusters, cluster), cmp.Or(unreadable, err)
		}
	}
	return fleet, unreadable
}

func sumCluster(ctx context.Context, objects trace.Objects, known *secrets.Known, ref trace.Ref, units []trace.Ref) (Cluster, error) {
	c := Cluster{Name: ref.Name, Namespace: ref.Namespace, Versions: []string{}, Images: []string{}, Blockers: []event.Blocker{}}
	targets := slices.Clone(units)
	if ref.Name != "" {
		targets = append(targets, ref)
		// The units of a namespace may hold other clusters too, so this one's machines are counted alone.
		alone := trace.New(trace.Options{Targets: []trace.Ref{ref}, Guarded: true}).Trace(objects)
		c.Machines, c.Certificates = alone.Summary.Machines, trace.Certificates(objects, ref)
		for _, hold := range alone.Held {
			hold.Cause = known.Text(hold.Cause)
			c.Held = append(c.Held, hold)
		}
		for _, m := range alone.Machines {
			c.Versions = with(c.Versions, m.Version)
			// A provider that cannot be read only leaves the image out.
			if infrastructure, _ := objects.Get(m.Infrastructure.GroupKind, m.Infrastructure.Namespace, m.Infrastructure.Name); infrastructure != nil {
				c.Images = with(c.Images, known.Text(infrastructure.Image))
			}
		}
	}
	result := trace.New(trace.Options{Targets: targets}).Trace(objects)
	for _, o := range result.Objects {
		if o.Role == event.Unit && o.Namespace == ref.Namespace {
			if c.Units.Total++; o.Phase == event.Ready {
				c.Units.Ready++
			}
		}
	}
	known.Learn(ctx, result.Objects)
	summary := event.Event{Summary: &result.Summary}.Redacted(known.Redactor).Summary
	c.Ready, c.Blockers = result.Ready, append(c.Blockers, summary.Blockers...)
	return c, result.Unreadable
}

// with keeps the order of first appearance, which is the oldest machine's first.
func with(list []string, item string) []string {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
