package helm

import (
	"cmp"
	"context"
	"fmt"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

// templateError is a chart's template that has stopped.
type templateError struct{ chart, message string }

func (e templateError) Error() string {
	return fmt.Sprintf("execution error at (%s/templates/simulated.yaml:1:1): %s", e.chart, e.message)
}

// render stands for a chart's templates. With the value sandbox.requireNamespace,
// one of them looks that namespace up, and fails if it is not there.
func render(ctx context.Context, target client.Client, chart string, release *helmv2.HelmRelease) error {
	name, _, _ := unstructured.NestedString(release.GetValues(), "sandbox", "requireNamespace")
	if name == "" {
		return nil
	}
	found, err := simulator.Find[corev1.Namespace](ctx, target, "", name)
	if err != nil || found != nil {
		return err
	}
	return templateError{chart, "there is no namespace " + name}
}

// reportFailure writes what helm-controller does for a chart that does not render. It
// stores no Helm release, so it counts no retry, and is never Stalled, whatever the strategy.
func (c *controller) reportFailure(ctx context.Context, object *unstructured.Unstructured, release *helmv2.HelmRelease, failure templateError) error {
	action, reason := "install", helmv2.InstallFailedReason
	if release.Status.LastAttemptedGeneration > 0 {
		action, reason = "upgrade", helmv2.UpgradeFailedReason
	}
	message := fmt.Sprintf("Helm %s failed for release %s/%s with chart %s: %v", action, release.GetReleaseNamespace(), release.GetReleaseName(), failure.chart, failure)
	err := simulator.SetStatus(ctx, c.cached, object, simulator.Fields{
		"lastHandledReconcileAt": release.Annotations[meta.ReconcileRequestAnnotation],
		"conditions": simulator.Conditions(object, release.Generation,
			metav1.Condition{Type: meta.ReadyCondition, Status: metav1.ConditionFalse, Reason: reason, Message: message}),
	})
	return cmp.Or(err, error(simulator.Pending(message)))
}
