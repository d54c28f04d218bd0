package trace

import (
	"cmp"
	"slices"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
	"coppice.dev/coppice/internal/watch/event"
)

const readyMessageAnnotation = "sylvactl/readyMessage"

// fluxObject is a Kustomization, a HelmRelease or a source.
type fluxObject struct {
	generation int64
	// request is its reconcile request, which may not be answered yet.
	request  string
	answered bool
	// static is set for a source that answers no reconcile request.
	static bool
	// checking is set when the current spec is applied, and its health is not good yet.
	checking bool
	// succeeded is set when the current spec has been ready at some time.
	succeeded bool
	// releasedReason is why a release failed. After a rollback, Ready tells of that instead.
	stalledReason, releasedReason string
	readyMessage                  string

	source    Ref
	dependsOn []Ref
	// artifact is the revision that a source offers. reached and attempted are those of its own source.
	artifact, reached, attempted string
	// unrecorded is as watch.Unrecorded returns it.
	unrecorded string
	// activity is the message of its Reconciling condition.
	activity string

	// inventory and checks are only what is on this cluster and can be unready. waits makes all the inventory a check.
	inventory, checks []Ref
	waits             bool
	// unlisted is the namespace of a HelmRelease that has no inventory, as before Flux 2.8.
	unlisted string
}

func readFlux(self Ref, u *unstructured.Unstructured) (*fluxObject, state) {
	annotations, healthy := u.GetAnnotations(), watch.Condition(u, fluxmeta.HealthyCondition)
	f := &fluxObject{
		generation: u.GetGeneration(), request: annotations[fluxmeta.ReconcileRequestAnnotation], answered: watch.Answered(u),
		readyMessage: strings.TrimSpace(annotations[readyMessageAnnotation]),
		artifact:     watch.Text(u, "status", "artifact", "revision"),
		activity:     watch.Condition(u, fluxmeta.ReconcilingCondition).Message,
	}
	for _, d := range watch.Parts(u, "spec", "dependsOn") {
		f.dependsOn = append(f.dependsOn, Ref{self.GroupKind, cmp.Or(watch.Text(d, "namespace"), self.Namespace), watch.Text(d, "name")})
	}
	switch self.GroupKind {
	case Kustomization:
		f.source = sourceRef(self, watch.Part(u, "spec", "sourceRef"))
		f.reached, f.attempted = watch.Text(u, "status", "lastAppliedRevision"), watch.Text(u, "status", "lastAttemptedRevision")
		f.unrecorded = watch.Unrecorded(u)
		f.checking = healthy.Type != "" && healthy.Status != metav1.ConditionTrue && watch.Current(u, healthy)
		// kustomize-controller moves the observed generation only on success.
		f.succeeded = int64(watch.Number(u, "status", "observedGeneration")) == f.generation
		f.waits, _, _ = unstructured.NestedBool(u.Object, "spec", "wait")
	case HelmRelease:
		f.source, f.attempted = chartOf(self, u)
		f.reached, f.waits = f.attempted, true
		if released := watch.Condition(u, helmv2.ReleasedCondition); released.Status == metav1.ConditionFalse && watch.Current(u, released) {
			f.releasedReason = released.Reason
		}
	case helmChart:
		f.source = sourceRef(self, watch.Part(u, "spec", "sourceRef"))
		f.reached = watch.Text(u, "status", "observedSourceArtifactRevision")
		f.attempted = f.reached
	case sourceKind("HelmRepository"):
		f.static = watch.Text(u, "spec", "type") == "oci"
	case sourceKind("ExternalArtifact"):
		f.static = true
	}
	if watch.Part(u, "spec", "kubeConfig").Object == nil {
		f.readContent(self, u)
	}
	return f, f.readState(u)
}

func (f *fluxObject) readState(u *unstructured.Unstructured) state {
	ready, read := watch.Condition(u, fluxmeta.ReadyCondition), watch.Flux(u)
	switch {
	case u.GetDeletionTimestamp() != nil:
		return state{phase: event.Deleting}
	case f.static && ready.Status == metav1.ConditionFalse:
		return state{event.Failing, ready.Reason, ready.Message}
	case read.Phase == watch.Ready, f.static:
		return state{phase: event.Ready}
	case read.Phase == watch.Suspended:
		return state{phase: event.Suspended}
	case read.Phase == watch.Blocked, read.Phase == watch.Retrying && ready.Reason == "SourceNotReady":
		return state{event.Pending, ready.Reason, ready.Message}
	case read.Phase == watch.Failed:
		f.stalledReason = watch.Condition(u, fluxmeta.StalledCondition).Reason
		return state{event.Failed, cmp.Or(ready.Reason, f.stalledReason), strings.TrimSpace(read.Message)}
	case read.Phase == watch.Retrying && ready.Reason == fluxmeta.ProgressingReason:
		return state{event.Working, "", read.Message}
	case read.Phase == watch.Retrying:
		return state{event.Failing, ready.Reason, strings.TrimSpace(read.Message)}
	case ready.Status != metav1.ConditionUnknown || !watch.Current(u, ready):
		return state{event.Working, "", untouched}
	case f.checking:
		return state{event.Working, "", checking}
	case ready.Message == "Reconciliation in progress":
		return state{event.Working, "", applying}
	}
	return state{event.Working, "", ready.Message}
}

// The messages of a Flux object at work.
const (
	// untouched is for one whose status tells nothing of what is asked of it now.
	untouched = "Flux has not reconciled it yet"
	applying  = "applying"
	checking  = "running health checks"
	// unrecorded lasts a moment, unless Flux has lost the write.
	unrecorded = "Flux has applied the revision and not recorded it. If this lasts, it needs a reconcile request"
)

func sourceRef(self Ref, ref *unstructured.Unstructured) Ref {
	if watch.Text(ref, "name") == "" {
		return Ref{}
	}
	return Ref{sourceKind(watch.Text(ref, "kind")), cmp.Or(watch.Text(ref, "namespace"), self.Namespace), watch.Text(ref, "name")}
}

// chartOf returns a HelmRelease's source, and the revision of it that was last tried.
func chartOf(self Ref, u *unstructured.Unstructured) (Ref, string) {
	version := watch.Text(u, "status", "lastAttemptedRevision")
	if ref := sourceRef(self, watch.Part(u, "spec", "chartRef")); ref.GroupKind == helmChart {
		return ref, version
	} else if ref.Name != "" {
		return ref, watch.Text(u, "status", "lastAttemptedRevisionDigest")
	}
	if namespace, name, made := strings.Cut(watch.Text(u, "status", "helmChart"), "/"); made {
		return Ref{helmChart, namespace, name}, version
	}
	return sourceRef(self, watch.Part(u, "spec", "chart", "spec", "sourceRef")), ""
}

func (f *fluxObject) readContent(self Ref, u *unstructured.Unstructured) {
	applied, _ := release.Inventory(u) // an entry that cannot be read names nothing to follow
	for _, o := range applied {
		if kind := o.GroupVersionKind().GroupKind(); canBeUnready(kind) {
			f.inventory = append(f.inventory, Ref{kind, o.GetNamespace(), o.GetName()})
		}
	}
	if self.GroupKind == HelmRelease && watch.Part(u, "status", "inventory").Object == nil {
		f.unlisted = cmp.Or(watch.Text(u, "spec", "targetNamespace"), self.Namespace)
	}
	if f.waits {
		return
	}
	for _, check := range watch.Parts(u, "spec", "healthChecks") {
		// Flux takes a check without an apiVersion for one of apps/v1.
		kind := schema.FromAPIVersionAndKind(cmp.Or(check.GetAPIVersion(), "apps/v1"), check.GetKind()).GroupKind()
		f.checks = append(f.checks, Ref{kind, cmp.Or(watch.Text(check, "namespace"), self.Namespace), watch.Text(check, "name")})
	}
}

// canBeUnready spares a watch on each of the kinds that are ready as soon as they are applied.
func canBeUnready(kind schema.GroupKind) bool {
	switch kind.Group {
	case "":
		return slices.Contains([]string{"Pod", "PersistentVolumeClaim", "Service"}, kind.Kind)
	case "rbac.authorization.k8s.io", "admissionregistration.k8s.io", "apiextensions.k8s.io", "networking.k8s.io", "storage.k8s.io", "scheduling.k8s.io":
		return false
	}
	return !strings.HasSuffix(kind.Kind, "Template")
}

// sameRevision also takes a digest for the revision tag@digest. A HelmChart
// gives a version as its repository spells it, and a HelmRelease as the chart does.
func sameRevision(offered, had string) bool {
	return strings.TrimPrefix(offered, "v") == strings.TrimPrefix(had, "v") || strings.HasSuffix(offered, "@"+had)
}
