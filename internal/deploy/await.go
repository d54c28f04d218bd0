package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/follow"
)

// runShown is run, with the state of its units and machines going to events. What ends the wait is decided here, and not by the view.
func (d *delivery) runShown(ctx context.Context, holder *rest.Config, events follow.Sink) error {
	scene := follow.Scene{Config: holder, Namespace: d.release.Namespace, Request: d.request}
	switch d.release.Context {
	case release.Bootstrap:
		scene.Scope = "bootstrap cluster"
	case release.Management:
		scene.Scope = d.release.Cluster
	case release.Workload:
		scene.Scope = d.release.Namespace
	}
	_, awaited := partition(d.units, d.release.Idle())
	for _, u := range awaited {
		scene.Units = append(scene.Units, u.Name)
	}
	if len(scene.Units) == 0 {
		return d.run(ctx)
	}
	return follow.Alongside(ctx, events, scene, func() error { return d.run(ctx) })
}

func (d *delivery) revision() string { return d.flux.Artifact.Digest.String() }

func (d *delivery) sourceReady(ctx context.Context) (string, error) {
	source, err := reread(ctx, d.api, d.flux.Source)
	if err != nil {
		return "", err
	}
	switch state := watch.FluxAt(source, d.revision()); state.Phase {
	case watch.Ready:
		return "", nil
	case watch.Suspended:
		return "", suspended(source)
	case watch.Failed:
		return "", fmt.Errorf("the cluster cannot pull the release: %s", state.Message)
	case watch.Retrying:
		return "Flux to pull the release: " + state.Message, nil
	default:
		return "Flux to pull the release", nil
	}
}

// awaitRelease waits until the units are ready and, if they include the cluster, its pools have settled.
func (d *delivery) awaitRelease(ctx context.Context) error {
	unitsReady := d.unitsReady(d.delivered())
	if !holds(d.units, release.ClusterUnit) {
		return watch.Until(ctx, d.progress, unitsReady)
	}
	// A unit that is idle keeps the spec that it has.
	d.clusterApplied = d.clusterApplied || d.release.Idle()[release.ClusterUnit]
	return watch.Until(ctx, d.progress, func(ctx context.Context) (string, error) {
		// Pools are read second: only once the units are ready do they have their new spec.
		units, err := unitsReady(ctx)
		if err != nil {
			return "", err
		}
		cluster, pools, err := d.readCluster(ctx)
		if err == nil && cluster != nil {
			err = d.claims.retry(ctx, d.api, cluster, time.Now())
		}
		if err == nil {
			// Hosts are read after the pools, so none that a settled pool has is missed.
			err = d.settleHosts(ctx)
		}
		var obstacle string
		if err == nil && cluster != nil && d.clusterApplied {
			obstacle, err = d.tendControlPlane(ctx, cluster)
		}
		if err == nil && cluster != nil && d.rollout != nil && d.clusterApplied {
			err = d.rollout.Step(ctx, cluster, pools)
		}
		if err != nil {
			return "", err
		}
		more, err := d.deliverDue(ctx, pools)
		switch {
		case err != nil:
			return "", err
		case more:
			unitsReady = d.unitsReady(d.delivered())
			return "the units that follow the machines", nil
		case obstacle != "":
			return pools.Awaited() + ": " + obstacle, nil
		case units == "" && pools == nil:
			return "Cluster " + clusterKey(d.release).String(), nil
		case units == "":
			return pools.Awaited(), nil
		case pools.Awaited() != "":
			return pools.Awaited() + " and " + units, nil
		default:
			return units, nil
		}
	})
}

// awaitCreation waits for the units that create the cluster. Its pools cannot settle yet, and are only shown.
func (d *delivery) awaitCreation(ctx context.Context, units []release.Unit) error {
	unitsReady := d.unitsReady(units)
	return watch.Until(ctx, d.progress, func(ctx context.Context) (string, error) {
		awaited, err := unitsReady(ctx)
		if err != nil {
			return "", err
		}
		cluster, pools, err := d.readCluster(ctx)
		if err == nil && cluster != nil && d.clusterApplied {
			// A first machine that is broken would never give the cluster an API.
			_, err = d.tendControlPlane(ctx, cluster)
		}
		if err == nil && cluster != nil {
			err = d.claims.retry(ctx, d.api, cluster, time.Now())
		}
		if awaited != "" && pools.Awaited() != "" {
			awaited += " (" + pools.Machines() + ")"
		}
		return awaited, err
	})
}

// tendControlPlane does for a control plane that has its new spec what its controller does not. It says what is in the way, or returns "".
func (d *delivery) tendControlPlane(ctx context.Context, cluster *watch.Cluster) (obstacle string, err error) {
	if d.release.Idle()[release.ClusterUnit] {
		return "", nil
	}
	if err := d.syncTimeouts(ctx, cluster); err != nil {
		return "", err
	}
	return d.removeBroken(ctx, cluster)
}

// readPools returns the release's pools, or nil before the Cluster exists. A pause is an error.
func (d *delivery) readPools(ctx context.Context) (watch.Pools, error) {
	_, pools, err := d.readCluster(ctx)
	return pools, err
}

// readCluster is readPools, with the cluster that they are of.
func (d *delivery) readCluster(ctx context.Context) (*watch.Cluster, watch.Pools, error) {
	cluster, err := watch.ReadCluster(ctx, d.api, clusterKey(d.release))
	if err != nil || cluster == nil {
		return nil, nil, err
	}
	if paused := cluster.Paused(); paused != "" {
		return nil, nil, fmt.Errorf("%s is paused, and coppice lifts no pause but its own: unpause it when its machines may change", paused)
	}
	return cluster, slices.DeleteFunc(cluster.Pools(), func(p watch.Pool) bool { return !d.holdsPool(p.Name) }), nil
}

// unitsReady awaits units at this release. Of those that are not ready, it
// names the ones at work, and not the ones that only wait for them.
func (d *delivery) unitsReady(units []release.Unit) watch.Check {
	// reviving holds the units to try again once what they apply has recovered.
	reviving := map[string]bool{}
	// complete holds the units that have been looked at for a missing empty map.
	complete := map[string]bool{}
	_, units = partition(units, d.release.Idle())
	noteImages := d.imageNotes(units)
	charts := &chartCheck{delivery: d}
	return func(ctx context.Context) (string, error) {
		defer noteImages(ctx)
		live, err := d.liveUnits(ctx)
		if err != nil {
			return "", err
		}
		var working []string
		var atWork []*unstructured.Unstructured
		var trouble string
		unready := map[string]bool{}
		for _, u := range units {
			o := live[u.Name]
			if err := d.checkStillOurs(u.Name, o); err != nil {
				return "", err
			}
			state := watch.FluxAt(o, d.revision())
			if state.Phase == watch.Ready && !complete[u.Name] {
				if state, err = d.completeEmptyMaps(ctx, u, o); err != nil {
					return "", err
				}
				complete[u.Name] = true
			}
			switch state.Phase {
			case watch.Ready:
				d.clusterApplied = d.clusterApplied || u.Name == release.ClusterUnit
				continue
			case watch.Suspended:
				return "", suspended(o)
			case watch.Failed:
				return "", fmt.Errorf("unit %s failed: %s", u.Name, strings.TrimSpace(state.Message))
			case watch.Progressing:
				if watch.Unrecorded(o) != "" {
					if err := d.askAgain(ctx, o); err != nil {
						return "", err
					}
				}
			case watch.Retrying:
				if err := stoppedByGuard(u.Name, state.Message); err != nil {
					return "", err
				}
				if err := d.revive(ctx, u, o, reviving); err != nil {
					return "", err
				}
				if trouble == "" {
					trouble = fmt.Sprintf(" (%s: %s)", u.Name, strings.TrimSpace(state.Message))
				}
			}
			unready[u.Name] = true
			if !slices.ContainsFunc(u.DependsOn, func(name string) bool { return unready[name] }) {
				working, atWork = append(working, u.Name), append(atWork, o)
			}
		}
		if len(working) == 0 {
			return "", nil
		}
		return watch.Plural("unit", working) + trouble, charts.check(ctx, atWork, len(units)-len(unready))
	}
}

// checkStillOurs ends a wait that can no longer succeed.
func (d *delivery) checkStillOurs(name string, live *unstructured.Unstructured) error {
	if live == nil {
		return fmt.Errorf("someone has deleted the Kustomization of unit %s", name)
	}
	if source := sourceOf(live); source != d.flux.Artifact.Name() {
		return fmt.Errorf("someone has switched unit %s to %s", name, source)
	}
	return nil
}

func sourceOf(kustomization *unstructured.Unstructured) string {
	name, _, _ := unstructured.NestedString(kustomization.Object, "spec", "sourceRef", "name")
	return name
}

// revive gives the Flux objects inside a failed unit one more try. A
// HelmRelease that has used up its retries does nothing more by itself, even
// when the cause is mended. Failing for good after that try is final.
func (d *delivery) revive(ctx context.Context, u release.Unit, live *unstructured.Unstructured, reviving map[string]bool) error {
	if u.Spec.KubeConfig != nil {
		return nil
	}
	recovered := true
	for _, rendered := range u.Objects {
		if !strings.HasSuffix(rendered.GroupVersionKind().Group, ".toolkit.fluxcd.io") {
			continue
		}
		inner, err := reread(ctx, d.api, rendered)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return err
		}
		state := watch.Flux(inner)
		recovered = recovered && state.Phase == watch.Ready
		tried := strings.HasPrefix(inner.GetAnnotations()[fluxmeta.ReconcileRequestAnnotation], d.request)
		switch {
		case state.Phase == watch.Suspended:
			return suspended(inner)
		case state.Phase == watch.Failed && tried:
			return fmt.Errorf("unit %s failed: %s: %s", u.Name, kube.Describe(inner), strings.TrimSpace(state.Message))
		case (state.Phase == watch.Failed || state.Phase == watch.Retrying) && !tried:
			request := map[string]string{fluxmeta.ReconcileRequestAnnotation: d.request}
			if inner.GetKind() == helmv2.HelmReleaseKind {
				request[helmv2.ResetRequestAnnotation] = d.request
			}
			if err := annotate(ctx, d.api, inner, request); err != nil {
				return err
			}
			reviving[u.Name] = true
		}
	}
	if !recovered || !reviving[u.Name] {
		return nil
	}
	delete(reviving, u.Name)
	return d.askAgain(ctx, live)
}

// askAgain gives a new reconcile request to a unit that has answered this run's.
func (d *delivery) askAgain(ctx context.Context, live *unstructured.Unstructured) error {
	return annotate(ctx, d.api, live, map[string]string{fluxmeta.ReconcileRequestAnnotation: time.Now().Format(time.RFC3339Nano)})
}

func suspended(o *unstructured.Unstructured) error {
	return fmt.Errorf("%s is suspended, and coppice does not resume it: unset its spec.suspend when it may run", kube.Describe(o))
}
