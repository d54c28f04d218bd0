package deploy

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// templatePatience is how long a template that fails waits for another unit to become ready, which may bring what it looks for.
const templatePatience = 2 * time.Minute

// chartCheck ends a wait for a chart that does not render.
type chartCheck struct {
	*delivery
	// ready is the most units that have been ready, and since when.
	ready int
	since time.Time
}

// check is given the units at work, and how many others are ready. A failure counts
// once a try that was asked for since the last unit became ready has ended in it.
func (c *chartCheck) check(ctx context.Context, working []*unstructured.Unstructured, ready int) error {
	if ready > c.ready || c.since.IsZero() {
		c.ready, c.since = ready, time.Now()
	}
	request := fmt.Sprintf("%s/%d", c.request, c.ready)
	var first error
	failed := 0
	for _, unit := range working {
		chart, fault, err := c.failingChart(ctx, unit)
		switch {
		case err != nil:
			return err
		case chart == nil:
			continue
		case chart.GetAnnotations()[fluxmeta.ReconcileRequestAnnotation] != request:
			if err := annotate(ctx, c.api, chart, map[string]string{fluxmeta.ReconcileRequestAnnotation: request, helmv2.ResetRequestAnnotation: request}); err != nil {
				return err
			}
			continue
		}
		failure := fmt.Errorf("unit %s failed: %s: %s", unit.GetName(), kube.Describe(chart), strings.TrimSpace(watch.Flux(chart).Message))
		if fault == watch.InputFault {
			return failure
		}
		first, failed = cmp.Or(first, failure), failed+1
	}
	if failed == len(working) || time.Since(c.since) > templatePatience {
		return first
	}
	return nil
}

// failingChart returns a HelmRelease of a unit whose chart does not render, or nil.
func (c *chartCheck) failingChart(ctx context.Context, unit *unstructured.Unstructured) (*unstructured.Unstructured, watch.ChartFault, error) {
	// Until Flux has applied the unit and checks its health, a failure is that of the previous release.
	healthy := watch.Condition(unit, fluxmeta.HealthyCondition)
	applied := healthy.Type != "" && healthy.Status != metav1.ConditionTrue && watch.Current(unit, healthy) && watch.Text(unit, "status", "lastAttemptedRevision") == c.revision()
	if !applied || watch.Part(unit, "spec", "kubeConfig").Object != nil {
		return nil, watch.NoChartFault, nil
	}
	objects, err := release.Inventory(unit)
	if err != nil {
		return nil, watch.NoChartFault, err
	}
	for _, o := range objects {
		if o.GroupVersionKind().GroupKind() != helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind).GroupKind() {
			continue
		}
		chart, err := reread(ctx, c.api, o)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, watch.NoChartFault, err
		}
		if fault := watch.ChartFaultOf(watch.Flux(chart).Message); fault != watch.NoChartFault {
			return chart, fault, nil
		}
	}
	return nil, watch.NoChartFault, nil
}
