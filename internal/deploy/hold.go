package deploy

import (
	"context"
	"fmt"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/live"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// Hold suspends the unit cluster if an interrupted apply left it with another
// release, which Flux could apply at any moment. A plan made afterwards stays
// true until Apply, which ends the suspension as it switches the unit.
func Hold(ctx context.Context, api client.Client, opts ApplyOptions) error {
	ctx, cancel := watch.WithTimeout(ctx, opts.Timeout)
	defer cancel()
	d, err := newDelivery(api, opts.Registry, opts.Release, opts.Progress)
	if err != nil {
		return err
	}
	return watch.Until(ctx, d.progress, d.hold)
}

func (d *delivery) hold(ctx context.Context) (string, error) {
	units, err := d.liveUnits(ctx)
	unit := units[release.ClusterUnit]
	if err != nil || unit == nil || sourceOf(unit) == d.flux.Artifact.Name() || !live.Unfinished(unit) {
		return "", err
	}
	return d.stopUnit(ctx, unit, "which an interrupted run left with another release. If this run stops too, it stays so until the next")
}

// stopUnit suspends a unit, saying why, and names what is awaited until Flux applies no more of it.
func (d *delivery) stopUnit(ctx context.Context, unit *unstructured.Unstructured, why string) (awaited string, err error) {
	if !kube.Suspended(unit) {
		d.progress.Note("suspending unit %s, %s", unit.GetName(), why)
		err = d.suspendAsOwn(ctx, unit)
	} else if watch.Answered(unit) || watch.Condition(unit, fluxmeta.HealthyCondition).Status == metav1.ConditionUnknown {
		// A suspension does not end a reconciliation, but one that checks health has applied all that it will.
		return "", nil
	}
	return "Flux to stop applying unit " + unit.GetName(), err
}

// suspendAsOwn applies what coppice last did, and a suspension. So the next release removes that like any field.
func (d *delivery) suspendAsOwn(ctx context.Context, unit *unstructured.Unstructured) error {
	own := &unstructured.Unstructured{}
	if err := managedfields.ExtractInto(unit, typed.DeducedParseableType, kube.FieldManager, &own.Object, ""); err != nil {
		return fmt.Errorf("cannot read the managed fields of %s: %w", kube.Describe(unit), err)
	}
	own.SetNamespace(unit.GetNamespace())
	own.SetName(unit.GetName())
	if err := unstructured.SetNestedField(own.Object, true, "spec", "suspend"); err != nil {
		return err
	}
	return applyObject(ctx, d.api, d.requested(own))
}
