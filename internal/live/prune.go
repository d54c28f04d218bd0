package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	ssaerrors "github.com/fluxcd/pkg/ssa/errors"
	"github.com/fluxcd/pkg/ssa/normalize"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/release"
)

// state is a plan.State that the API servers answer.
type state struct {
	*Servers
	release *release.Release
	// cluster is what the release's cluster is called now.
	cluster string
	units   map[string]*unstructured.Unstructured
	limits  []plan.Limit
}

func (s *state) Units() (units []*unstructured.Unstructured) {
	for _, name := range slices.Sorted(maps.Keys(s.units)) {
		units = append(units, s.units[name])
	}
	return units
}

func (s *state) Unfinished(unit *unstructured.Unstructured) bool { return Unfinished(unit) }

// Refuses dry-runs the object as kustomize-controller does, and judges the answer by that controller's own rule.
func (s *state) Refuses(ctx context.Context, will plan.Located) (bool, error) {
	api, err := s.Reach(ctx, will.Remote)
	if err != nil {
		return false, err
	}
	o := will.DeepCopy()
	if err := normalize.Unstructured(o); err != nil {
		return false, fmt.Errorf("%s is not valid: %w", will.Ref(), err)
	}
	err = api.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner(fluxManager), client.ForceOwnership, client.DryRunAll)
	if err == nil || ssaerrors.IsImmutableError(err) {
		return err != nil, nil
	}
	// Any other verdict on the object stops Flux, and deletes nothing.
	_, err = refused(trial{}, o, err)
	return false, onCluster(will.Remote, err)
}

func (s *state) Inventory(owner plan.Located) (refs []plan.Ref, err error) {
	entries, err := release.Inventory(owner.Unstructured)
	for _, entry := range entries {
		refs = append(refs, plan.RefOf(entry))
	}
	return refs, err
}

func (s *state) Owns(owner plan.Located, o *unstructured.Unstructured) bool {
	if owner.GetKind() == helmv2.HelmReleaseKind {
		// Helm does not mark, and never deletes, the CRDs in a chart's crds folder.
		return o.GetAnnotations()["meta.helm.sh/release-name"] != "" && !keptByChart(o)
	}
	labels := o.GetLabels()
	return labels[kustomizev1.GroupVersion.Group+"/name"] == owner.GetName() && labels[kustomizev1.GroupVersion.Group+"/namespace"] == owner.GetNamespace()
}

// keptByChart reports whether a chart tells Helm to keep an object. An uninstall
// reads that from the stored manifest, so an annotation set with kubectl keeps nothing.
func keptByChart(o *unstructured.Unstructured) bool {
	const policy = "helm.sh/resource-policy"
	return o.GetAnnotations()[policy] == "keep" && slices.ContainsFunc(o.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(e.Manager, "helm") && strings.Contains(e.FieldsV1.GetRawString(), `"f:`+policy+`"`)
	})
}

func (s *state) Secrets(ctx context.Context) ([]plan.Located, error) {
	secrets, err := s.localSecrets(ctx)
	if err != nil || s.release.Context != release.Workload || len(s.units) == 0 {
		return secrets, err
	}
	// A cluster that is down must not keep its repair from being planned. Apply deletes only what is listed.
	remote, err := s.ownSecrets(ctx, plan.Described(s.release.Namespace, s.cluster))
	if err != nil && !errors.Is(err, plan.ErrNoCluster) {
		s.limits = append(s.limits, plan.Limit{Code: "cluster-unread", MayHideChange: true, Message: fmt.Sprintf(
			"the cluster cannot be read, so no Secret is removed there, and a force mark that was set there by hand is not seen: %v", err)})
	}
	return append(secrets, remote...), nil
}

// localSecrets tells the cluster's Secrets from those of another one of the same name, which has the same label.
func (s *state) localSecrets(ctx context.Context) ([]plan.Located, error) {
	secrets, err := s.ownSecrets(ctx, "")
	outside := func(o plan.Located) bool { return o.GetNamespace() != s.release.Namespace }
	if err != nil || !slices.ContainsFunc(secrets, outside) {
		return secrets, err
	}
	namesakes, err := listUnits(ctx, s.management, client.MatchingLabels{release.UnitLabel: release.ClusterUnit, release.ClusterLabel: s.cluster})
	for _, other := range namesakes {
		if other.GetNamespace() != s.release.Namespace {
			secrets = slices.DeleteFunc(secrets, func(o plan.Located) bool {
				return outside(o) && (s.release.Context == release.Workload || o.GetNamespace() == other.GetNamespace())
			})
		}
	}
	return secrets, err
}

func (s *state) ownSecrets(ctx context.Context, remote string) (secrets []plan.Located, err error) {
	api, err := s.Reach(ctx, remote)
	if err != nil {
		return nil, err
	}
	found, err := kube.List(ctx, api, corev1.SchemeGroupVersion.WithKind("Secret"), client.MatchingLabels{release.ClusterLabel: s.cluster})
	for _, o := range found {
		// The label alone would not tell: controllers copy labels.
		if o.GetDeletionTimestamp() == nil && slices.ContainsFunc(o.GetManagedFields(), kube.AppliedByCoppice) {
			secrets = append(secrets, plan.Located{Unstructured: withAppliedKeys(o), Remote: remote})
		}
	}
	return secrets, err
}

// withAppliedKeys drops the keys that a controller has added to a Secret. An apply leaves those alone.
func withAppliedKeys(secret *unstructured.Unstructured) *unstructured.Unstructured {
	entries := secret.GetManagedFields()
	maps.DeleteFunc(release.Map(secret.Object, "data"), func(key string, _ any) bool {
		return !slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
			return kube.AppliedByCoppice(e) && e.FieldsV1 != nil && strings.Contains(e.FieldsV1.String(), strconv.Quote("f:"+key))
		})
	})
	return secret
}

func (s *state) List(ctx context.Context, like plan.Ref) (found []*unstructured.Unstructured, err error) {
	defer func() { err = onCluster(like.Remote, err) }()
	api, err := s.Reach(ctx, like.Remote)
	if err != nil {
		return nil, err
	}
	kinds := []schema.GroupKind{like.GroupKind()}
	if like.Kind == "" {
		if kinds, err = storedKinds(ctx, api); err != nil {
			return nil, err
		}
	}
	for _, kind := range kinds {
		mapping, err := api.RESTMapper().RESTMapping(kind)
		if meta.IsNoMatchError(err) || err == nil && like.Namespace != "" && mapping.Scope.Name() != meta.RESTScopeNameNamespace {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("cannot list %s objects: %w", kind.Kind, err)
		}
		objects, err := kube.List(ctx, api, mapping.GroupVersionKind, client.InNamespace(like.Namespace))
		if err != nil && !apierrors.IsMethodNotSupported(err) {
			return nil, err
		}
		found = append(found, objects...)
	}
	return found, nil
}

// storedKinds returns Kubernetes' kinds and those of a cluster's CRDs. Events are left out: they expire by themselves.
func storedKinds(ctx context.Context, api client.Reader) ([]schema.GroupKind, error) {
	kinds := map[schema.GroupKind]bool{}
	for kind := range clientgoscheme.Scheme.AllKnownTypes() {
		stable := !strings.Contains(kind.Version, "alpha") && !strings.Contains(kind.Version, "beta")
		if stable && kind.Kind != "Event" && clientgoscheme.Scheme.Recognizes(kind.GroupVersion().WithKind(kind.Kind+"List")) {
			kinds[kind.GroupKind()] = true
		}
	}
	var crds apiextensionsv1.CustomResourceDefinitionList
	if err := api.List(ctx, &crds); err != nil {
		return nil, fmt.Errorf("cannot list the CRDs: %w", err)
	}
	for _, crd := range crds.Items {
		kinds[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = true
	}
	return slices.SortedFunc(maps.Keys(kinds), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) }), nil
}
