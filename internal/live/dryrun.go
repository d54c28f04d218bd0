package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/ssa/normalize"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// fluxManager is kustomize-controller's name in managed fields.
const fluxManager = "kustomize-controller"

// trial is one object, before and after a dry run.
type trial struct {
	// live is nil if the object does not exist. result is as rendered if there was no dry run.
	live, result *unstructured.Unstructured
	refusal      string
	// lacksKind and lacksNamespace say that it was refused for want of those.
	lacksKind, lacksNamespace bool
}

// installs reports whether the trial changes something that may bring kinds or namespaces of its own.
func (t trial) installs() bool {
	kind := t.result.GetKind()
	opaque := kind == "HelmRelease" || kind == "CustomResourceDefinition" || strings.HasSuffix(kind, "Provider") ||
		kind == kustomizev1.KustomizationKind && (t.result.GetLabels()[release.UnitLabel] == "" || t.result.GetAnnotations()[release.ContentAnnotation] != "")
	return opaque && (t.live == nil || t.live.GetGeneration() != t.result.GetGeneration() || t.live.Object["status"] == nil)
}

// provides reports whether what an object was refused for will be there in time.
func (rd *reader) provides(t trial, afterInstall bool) bool {
	if !t.lacksNamespace {
		return t.lacksKind && afterInstall
	}
	namespace := t.result.GetNamespace()
	// coppice makes the namespace of the release, and of each Secret.
	return afterInstall || namespace == rd.release.Namespace || slices.ContainsFunc(rd.release.Units, func(u release.Unit) bool {
		return slices.ContainsFunc(u.Secrets, func(s release.Secret) bool { return !s.Remote && s.Object.GetNamespace() == namespace }) ||
			slices.ContainsFunc(u.Objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Namespace" && o.GetName() == namespace })
	})
}

// tryUnit dry-runs what coppice writes for a unit, then what Flux does.
func (rd *reader) tryUnit(ctx context.Context, u release.Unit) ([]trial, error) {
	// Every release has a source of its own, so that is no change to a unit.
	source := "release"
	if live := rd.kustomizations[u.Name]; live != nil {
		source, _, _ = unstructured.NestedString(live.Object, "spec", "sourceRef", "name")
	}
	kustomization, err := rd.release.Kustomization(u, source)
	if err != nil {
		return nil, err
	}
	own := []*unstructured.Unstructured{kustomization}
	for _, s := range u.Secrets {
		if !s.Remote {
			own = append(own, s.Object)
		}
	}
	var trials []trial
	try := func(o *unstructured.Unstructured, manager string) error {
		t, err := rd.try(ctx, o, manager)
		trials = append(trials, t)
		return err
	}
	for _, o := range own {
		if err := try(o, kube.FieldManager); err != nil {
			return nil, err
		}
	}
	if !u.Verbatim() {
		// Its Kustomization carries a hash of the objects instead.
		return trials, nil
	}
	for _, rendered := range u.Objects {
		o := rendered.DeepCopy()
		if err := asFluxApplies(o); err != nil {
			trials = append(trials, trial{result: rendered, refusal: err.Error()})
			continue
		}
		labels := map[string]string{}
		maps.Copy(labels, o.GetLabels())
		labels[kustomizev1.GroupVersion.Group+"/name"], labels[kustomizev1.GroupVersion.Group+"/namespace"] = u.Name, rd.release.Namespace
		o.SetLabels(labels)
		if err := try(o, fluxManager); err != nil {
			return nil, err
		}
	}
	return trials, nil
}

// asFluxApplies does to an object what Flux does before it applies it. Flux drops
// a misspelt field of a built-in kind in silence; here that is an error.
func asFluxApplies(o *unstructured.Unstructured) error {
	if typed, err := clientgoscheme.Scheme.New(o.GroupVersionKind()); err == nil {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(o.Object, typed, true); err != nil {
			return err
		}
	}
	return normalize.Unstructured(o)
}

// try reads an object and dry-runs its apply, again if that failed in passing or a controller wrote to it in between.
func (rd *reader) try(ctx context.Context, o *unstructured.Unstructured, manager string) (trial, error) {
	if namespaced, err := rd.api.IsObjectNamespaced(o); err == nil && namespaced && o.GetNamespace() == "" {
		return trial{result: o, refusal: "it has no namespace"}, nil
	}
	for attempt := 1; ; attempt++ {
		live, err := kube.Find(ctx, rd.api, o.GroupVersionKind(), client.ObjectKeyFromObject(o))
		if err != nil {
			return trial{}, err
		}
		t := trial{live: live}
		if t.result, err = rd.dryRun(ctx, o, live, manager); apierrors.IsConflict(err) && attempt < 10 {
			continue
		} else if err != nil && watch.Transient(err) && attempt < 4 {
			time.Sleep(time.Duration(attempt) * 100 * time.Millisecond)
			continue
		} else if err != nil {
			return refused(t, o, err)
		}
		if live != nil && live.GetResourceVersion() != t.result.GetResourceVersion() && attempt < 5 {
			continue
		}
		if live != nil && manager == fluxManager && (plan.Ignored(live) || plan.Marked(o, "ssa", kustomizev1.IfNotPresentValue)) {
			if plan.Ignored(live) && !plan.Ignored(o) && live.GetGeneration() != t.result.GetGeneration() {
				t.refusal = "a label or an annotation on it tells Flux to leave it alone, so it would never change: remove that"
			}
			t.result = live
		}
		keepReleased(live, t.result)
		return t, nil
	}
}

// keepReleased leaves out of the comparison a host's power, which the unit cluster tells Flux to ignore,
// and the cluster's label, which Metal3 takes from a host that it releases and Flux later puts back.
func keepReleased(live, result *unstructured.Unstructured) {
	if live == nil || live.GetKind() != "BareMetalHost" || !release.AppliedBy(live, release.ClusterUnit) {
		return
	}
	was, _ := live.Object["spec"].(map[string]any)
	if will, ok := result.Object["spec"].(map[string]any); ok && was["online"] != nil {
		will["online"] = was["online"]
	}
	if _, labelled := live.GetLabels()[clusterv1.ClusterNameLabel]; !labelled && was["consumerRef"] == nil {
		unstructured.RemoveNestedField(result.Object, "metadata", "labels", clusterv1.ClusterNameLabel)
	}
}

// dryRun applies an object as its manager does. What was set with kubectl becomes
// Flux's, by its own takeover or by SetBackEdits, so whatever of that is not in the
// release is removed, but for a pause.
func (rd *reader) dryRun(ctx context.Context, o, live *unstructured.Unstructured, manager string) (*unstructured.Unstructured, error) {
	result := o.DeepCopy()
	keepsPause := manager == fluxManager && release.KeepsPause(o)
	if keepsPause {
		result = release.Merged(o)
	}
	if err := rd.api.Apply(ctx, client.ApplyConfigurationFromUnstructured(result), client.FieldOwner(manager), client.ForceOwnership, client.DryRunAll); err != nil {
		return nil, err
	}
	if live == nil || manager != fluxManager {
		return result, nil
	}
	if !keepsPause && (plan.Marked(live, "ssa", kustomizev1.MergeValue) || plan.Marked(o, "ssa", kustomizev1.MergeValue)) {
		return result, nil
	}
	if removed, err := removeKubectlFields(result, keptFields(keepsPause)); err != nil || !removed {
		return result, err
	}
	// An apply cannot rewrite managed fields, so an update gets the defaults and the verdict for the rest.
	return result, rd.api.Update(ctx, result, client.FieldOwner(manager), client.DryRunAll)
}

// refused tells the API server's refusal of an object from a failure to ask.
func refused(t trial, o *unstructured.Unstructured, err error) (trial, error) {
	t.result, t.refusal = o, err.Error()
	status, _ := errors.AsType[*apierrors.StatusError](err)
	switch {
	case meta.IsNoMatchError(err):
		t.lacksKind = true
	case apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces":
		t.lacksNamespace = true
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
	case apierrors.IsForbidden(err) && !strings.Contains(t.refusal, " cannot patch resource ") && !strings.Contains(t.refusal, " cannot create resource ") && !strings.Contains(t.refusal, " cannot update resource "):
	case status != nil && status.ErrStatus.Code == http.StatusInternalServerError && strings.Contains(t.refusal, "failed to create typed patch object"):
		// A field that the schema lacks may come with a new version of the kind.
		t.lacksKind = strings.Contains(t.refusal, "field not declared in schema")
	default:
		return trial{}, fmt.Errorf("cannot try out %s: %w", kube.Describe(o), err)
	}
	if o.GetKind() == "Secret" && !t.lacksNamespace {
		t.refusal = "the API server refuses it; its message is not shown, since it may quote the content"
	}
	return t, nil
}
