// Package source does source-controller's work for every source that the
// sandbox must not contact, with made-up content.
package source

import (
	"cmp"
	"context"
	"path"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/admission"
	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/standin"
)

// source is the part that the kinds of source share.
type source struct {
	Spec struct {
		URL       string                    `json:"url"`
		Suspend   bool                      `json:"suspend"`
		SecretRef meta.LocalObjectReference `json:"secretRef"`
		Ref       struct {
			Tag    string `json:"tag"`
			Branch string `json:"branch"`
		} `json:"ref"`
	} `json:"spec"`
	Status struct {
		Artifact meta.Artifact `json:"artifact"`
	} `json:"status"`
}

// Start reconciles a cluster's third-party sources until ctx ends.
func Start(ctx context.Context, cluster simulator.Cluster, registry *standin.Registry) error {
	kind := kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind)
	var watches []simulator.Watch
	_, err := cluster.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err == nil {
		watches = []simulator.Watch{{Kind: simulator.Object(kind), Wakes: func(kustomization, source client.Object) bool {
			return reads(kustomization.(*unstructured.Unstructured), source.(*unstructured.Unstructured))
		}}}
	} else if !apimeta.IsNoMatchError(err) {
		return err
	}
	return cluster.Start(ctx, func(cached client.Client) []simulator.Loop {
		c := &controller{client: cached, registry: registry}
		var loops []simulator.Loop
		for _, kind := range []string{sourcev1.OCIRepositoryKind, sourcev1.GitRepositoryKind, sourcev1.BucketKind, sourcev1.HelmRepositoryKind, sourcev1.HelmChartKind} {
			loops = append(loops, simulator.Loop{For: simulator.Object(sourcev1.GroupVersion.WithKind(kind)), Reconcile: c.reconcile, Watches: watches})
		}
		return loops
	})
}

type controller struct {
	client   client.Client
	registry *standin.Registry
}

func (c *controller) reconcile(ctx context.Context, own client.Object) error {
	object := own.(*unstructured.Unstructured)
	if _, fetched := object.GetLabels()[admission.FetchLabel]; fetched {
		return nil
	}
	// The real controller lost sight of a source that left loopback, and would never release it.
	if err := simulator.SetFinalizer(ctx, c.client, object, sourcev1.SourceFinalizer, false); err != nil {
		return err
	}
	var s source
	if err := simulator.Decode(object, &s); err != nil || s.Spec.Suspend || object.GetDeletionTimestamp() != nil {
		return err
	}
	status := map[string]any{"lastHandledReconcileAt": object.GetAnnotations()[meta.ReconcileRequestAnnotation]}
	artifact, outcome := c.fetch(ctx, object, s)
	if outcome == nil && artifact.Revision != s.Status.Artifact.Revision {
		status["artifact"] = artifact
	}
	return simulator.Report(ctx, c.client, object, outcome, "Simulated by the sandbox: the source was not contacted, and its content is made up", status)
}

func (c *controller) fetch(ctx context.Context, object *unstructured.Unstructured, s source) (*meta.Artifact, error) {
	if err := simulator.RequireSecret(ctx, c.client, object.GetNamespace(), s.Spec.SecretRef.Name); err != nil {
		return nil, err
	}
	want := standin.Request{URL: s.Spec.URL, Version: cmp.Or(s.Spec.Ref.Tag, s.Spec.Ref.Branch, "latest")}
	kustomizations := simulator.List(kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind))
	if err := c.client.List(ctx, kustomizations, client.UnsafeDisableDeepCopy); err != nil && !apimeta.IsNoMatchError(err) {
		return nil, err
	}
	for _, k := range kustomizations.Items {
		if !reads(&k, object) {
			continue
		}
		dir, _, _ := unstructured.NestedString(k.Object, "spec", "path")
		components, _, _ := unstructured.NestedStringSlice(k.Object, "spec", "components")
		want.Paths = append(want.Paths, dir)
		for _, component := range components {
			want.Components = append(want.Components, path.Join(dir, component))
		}
	}
	tarball, err := c.registry.Tarball(ctx, want)
	if err != nil {
		return nil, err
	}
	return &meta.Artifact{
		URL: tarball.URL, Path: path.Base(tarball.URL), Digest: tarball.Digest,
		Revision: want.Version + "@" + tarball.Digest, LastUpdateTime: metav1.Now(),
	}, nil
}

func reads(kustomization, source *unstructured.Unstructured) bool {
	ref, _, _ := unstructured.NestedStringMap(kustomization.Object, "spec", "sourceRef")
	return ref["kind"] == source.GetKind() && ref["name"] == source.GetName() &&
		cmp.Or(ref["namespace"], kustomization.GetNamespace()) == source.GetNamespace()
}
