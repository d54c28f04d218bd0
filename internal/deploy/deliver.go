package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/deploy/guard"
	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/progress"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// delivery hands one release to one cluster's Flux.
type delivery struct {
	api      client.Client
	registry *registry.Registry
	release  *release.Release
	flux     *release.Delivery
	progress *progress.Reporter
	// units are those to deliver, in dependency order.
	units []release.Unit
	// approval says what may go, and what must be kept.
	approval Approval
	// kubeconfig returns that of the cluster which the release describes.
	kubeconfig func(context.Context) ([]byte, error)
	// claims has the IPClaims whose errors this run has cleared.
	claims claimRetries
	// request is this run's reconcile request.
	request string
	// schedule says when each of units gets the release.
	schedule schedule
	// switched holds the units that this run has switched to the release.
	switched map[string]bool
	// clusterApplied is set once the pools have had this release's spec.
	clusterApplied bool
	// giver gives consent to deletions, and rollout to replacements. rollout is nil unless the guard is on.
	giver   *guard.Giver
	rollout *guard.Rollout
}

func newDelivery(api client.Client, reg *registry.Registry, r *release.Release, report *progress.Reporter) (*delivery, error) {
	if err := reg.Takes(r); err != nil {
		return nil, err
	}
	flux, err := r.Delivery(reg.Origin())
	if err != nil {
		return nil, err
	}
	return &delivery{
		api: api, registry: reg, release: r, flux: flux, progress: report, units: r.Units, giver: guard.NewGiver(api),
		kubeconfig: func(ctx context.Context) ([]byte, error) { return clusterKubeconfig(ctx, api, r) },
		claims:     claimRetries{},
		request:    time.Now().Format(time.RFC3339Nano), switched: map[string]bool{},
	}, nil
}

// holdBack leaves out a unit and all that depend on it.
func (d *delivery) holdBack(unit string) {
	_, d.units = partition(d.units, d.release.Dependents(unit))
}

func partition(units []release.Unit, names map[string]bool) (named, others []release.Unit) {
	for _, u := range units {
		if names[u.Name] {
			named = append(named, u)
		} else {
			others = append(others, u)
		}
	}
	return named, others
}

// run delivers the units, and waits until they are ready and the pools have settled.
func (d *delivery) run(ctx context.Context) error {
	if err := d.retry(ctx, d.checkRunning); err != nil {
		return err
	}
	if idle := d.release.Idle(); len(idle) > 0 {
		d.progress.Note("warning: not waiting for %s: suspended in the values, or depending on one that is", watch.Plural("unit", slices.Sorted(maps.Keys(idle))))
	}
	if err := d.publish(ctx); err != nil {
		return err
	}
	if err := d.retry(ctx, d.keepObjects); err != nil {
		return err
	}
	if err := d.retry(ctx, d.arrange); err != nil {
		return err
	}
	if err := d.deliverAhead(ctx); err != nil {
		return err
	}
	// A unit with Secrets on the described cluster must wait for that cluster to exist.
	needCluster := map[string]bool{}
	for _, u := range d.units {
		if len(secrets(u, true)) > 0 {
			maps.Copy(needCluster, d.release.Dependents(u.Name))
		}
	}
	late, early := partition(d.schedule.main, needCluster)
	if err := d.switchUnits(ctx, early); err != nil {
		return err
	}
	if len(late) > 0 {
		if err := d.applyRemoteSecrets(ctx, early, late); err != nil {
			return err
		}
		if err := d.switchUnits(ctx, late); err != nil {
			return err
		}
	}
	return d.awaitRelease(ctx)
}

// checkRunning refuses to start what a suspended unit or a paused cluster would never let finish.
func (d *delivery) checkRunning(ctx context.Context) error {
	live, err := d.liveUnits(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(live)) {
		if kube.SuspendedByHand(live[name]) {
			return suspended(live[name])
		}
	}
	_, err = d.readPools(ctx)
	return err
}

// publish pushes the artifact and waits until Flux holds it, so that a
// registry that the cluster cannot reach leaves every unit as it was.
func (d *delivery) publish(ctx context.Context) error {
	if err := d.registry.Push(ctx, d.release.Repository(), d.flux.Artifact); err != nil {
		return err
	}
	if err := d.retry(ctx, func(ctx context.Context) error {
		if err := kube.EnsureNamespace(ctx, d.api, d.release.Namespace); err != nil {
			return err
		}
		if err := applySecrets(ctx, d.api, d.flux.SourceSecrets); err != nil {
			return err
		}
		return applyObject(ctx, d.api, d.requested(d.flux.Source))
	}); err != nil {
		return err
	}
	return watch.Until(ctx, d.progress, d.sourceReady)
}

// switchUnits gives each unit its new spec and source in one write. Going in
// dependency order, no unit finds a dependency still Ready from the old source.
func (d *delivery) switchUnits(ctx context.Context, units []release.Unit) error {
	for _, u := range units {
		if err := d.retry(ctx, func(ctx context.Context) error {
			if err := applySecrets(ctx, d.api, secrets(u, false)); err != nil {
				return err
			}
			if err := live.SetBackEdits(ctx, d.api, u); err != nil {
				return err
			}
			if u.Name == release.ClusterUnit {
				if err := d.settleHosts(ctx); err != nil {
					return err
				}
			}
			if err := d.beginRollout(ctx, u); err != nil {
				return err
			}
			// The schedule may have taken a dependency from it.
			kustomization, err := d.release.Kustomization(u, d.flux.Artifact.Name())
			if err != nil {
				return err
			}
			return applyObject(ctx, d.api, d.requested(kustomization))
		}); err != nil {
			return err
		}
		d.switched[u.Name] = true
	}
	return nil
}

// applyRemoteSecrets waits for the cluster that the early units create, and gives it the Secrets of the late ones.
func (d *delivery) applyRemoteSecrets(ctx context.Context, early, late []release.Unit) error {
	var creators []release.Unit
	for _, u := range early {
		if d.release.Dependents(u.Name)[release.ClusterUnit] {
			creators = append(creators, u)
		}
	}
	if err := d.awaitCreation(ctx, creators); err != nil {
		return err
	}
	return d.sendRemoteSecrets(ctx, late)
}

// sendRemoteSecrets gives the described cluster the Secrets that units have there.
func (d *delivery) sendRemoteSecrets(ctx context.Context, units []release.Unit) error {
	if !slices.ContainsFunc(units, func(u release.Unit) bool { return len(secrets(u, true)) > 0 }) {
		return nil
	}
	remote, _, err := reach(ctx, d.progress, d.kubeconfig)
	if err != nil {
		return err
	}
	for _, u := range units {
		if err := d.retry(ctx, func(ctx context.Context) error { return applySecrets(ctx, remote, secrets(u, true)) }); err != nil {
			return err
		}
	}
	return nil
}

// reach waits until the API server of a kubeconfig answers.
func reach(ctx context.Context, report *progress.Reporter, kubeconfig func(context.Context) ([]byte, error)) (api client.Client, content []byte, err error) {
	err = watch.Retry(ctx, report, func(ctx context.Context) (err error) {
		if content, err = kubeconfig(ctx); err != nil {
			return err
		}
		config, err := restConfig(content)
		if err != nil {
			return err
		}
		if api, err = kube.Connect(config); err != nil {
			return err
		}
		return api.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &corev1.Namespace{})
	})
	return api, content, err
}

// secrets returns a unit's Secrets for the described cluster, or for the one that holds the release.
func secrets(u release.Unit, remote bool) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, s := range u.Secrets {
		if s.Remote == remote {
			objects = append(objects, s.Object)
		}
	}
	return objects
}

// requested adds a reconcile request, so that Flux acts even when nothing else has changed.
func (d *delivery) requested(o *unstructured.Unstructured) *unstructured.Unstructured {
	o = o.DeepCopy()
	annotations := map[string]string{}
	maps.Copy(annotations, o.GetAnnotations())
	annotations[fluxmeta.ReconcileRequestAnnotation] = d.request
	o.SetAnnotations(annotations)
	return o
}

// liveUnits returns the cluster's Kustomizations, of whatever release, by name.
func (d *delivery) liveUnits(ctx context.Context) (map[string]*unstructured.Unstructured, error) {
	objects, err := listOwn(ctx, d.api, kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind), d.release.Namespace, d.release.Cluster)
	units := map[string]*unstructured.Unstructured{}
	for _, o := range objects {
		units[o.GetName()] = o
	}
	return units, err
}

// holdsPool reports whether the release describes a pool.
func (d *delivery) holdsPool(pool string) bool {
	unit, _ := d.release.Unit(release.ClusterUnit)
	return pool == release.ControlPlanePool || slices.ContainsFunc(unit.Objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == "MachineDeployment" && watch.PoolName(o) == pool
	})
}

// state tells the operator what an interrupted delivery has left.
func (d *delivery) state() string {
	switch len(d.switched) {
	case 0:
		return "No unit was changed."
	case len(d.units):
		return "Every unit is on the new release, and Flux carries on with it. Nothing was removed."
	default:
		return fmt.Sprintf("%d of %d units are on the new release, and the others on the previous one.", len(d.switched), len(d.units))
	}
}

func (d *delivery) retry(ctx context.Context, operation func(context.Context) error) error {
	return watch.Retry(ctx, d.progress, operation)
}
