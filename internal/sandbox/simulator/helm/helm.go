// Package helm simulates Flux's helm-controller. It fetches and renders no
// chart: it installs what the sandbox knows a chart of that name to bring.
package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
)

// CRD defines HelmRelease. As in the real one, the default status makes a new release read as not ready.
func CRD() *apiextensionsv1.CustomResourceDefinition {
	crd := simulator.CRD(helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind))
	crd.Spec.Names.ShortNames = []string{"hr"}
	properties := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	status := properties["status"]
	status.Default = &apiextensionsv1.JSON{Raw: []byte(`{"observedGeneration":-1}`)}
	properties["status"] = status
	return crd
}

// Clusters returns a client for the sandbox's API server at a URL, or nil if none runs there.
type Clusters func(server string) client.Client

// Start reconciles a cluster's HelmReleases until ctx ends.
func Start(ctx context.Context, cluster simulator.Cluster, clusters Clusters) error {
	return cluster.Start(ctx, func(cached client.Client) []simulator.Loop {
		c := &controller{cached: cached, local: cluster.Client, clusters: clusters}
		return []simulator.Loop{{For: emptyRelease(), Reconcile: c.reconcile}}
	})
}

func emptyRelease() *unstructured.Unstructured {
	return simulator.Object(helmv2.GroupVersion.WithKind(helmv2.HelmReleaseKind))
}

type controller struct {
	cached, local client.Client
	clusters      Clusters
}

func (c *controller) reconcile(ctx context.Context, o client.Object) error {
	object := o.(*unstructured.Unstructured)
	var release helmv2.HelmRelease
	invalid := simulator.Decode(object, &release)
	switch {
	case object.GetDeletionTimestamp() != nil:
		if invalid == nil && !release.Spec.Suspend {
			if err := c.uninstall(ctx, &release); err != nil {
				return err
			}
		}
		return simulator.SetFinalizer(ctx, c.cached, object, helmv2.HelmReleaseFinalizer, false)
	case invalid != nil:
		return simulator.Report(ctx, c.cached, object, fmt.Errorf("not a valid HelmRelease: %w", invalid), "", nil)
	}
	if err := simulator.SetFinalizer(ctx, c.cached, object, helmv2.HelmReleaseFinalizer, true); err != nil {
		return err
	}
	if release.Spec.Suspend {
		// As upstream, it records that it has seen the suspension, so a release that was ready stays healthy.
		return simulator.SetStatus(ctx, c.cached, object, simulator.Fields{"observedGeneration": release.Generation})
	}
	requested := release.Annotations[meta.ReconcileRequestAnnotation]
	if simulator.IsReady(object) && requested == release.Status.LastHandledReconcileAt {
		return nil
	}
	outcome := c.install(ctx, &release)
	if failure, ok := errors.AsType[templateError](outcome); ok {
		return c.reportFailure(ctx, object, &release, failure)
	}
	return simulator.Report(ctx, c.cached, object, outcome, "Simulated by the sandbox: the chart was not fetched", map[string]any{
		"lastHandledReconcileAt":  requested,
		"lastAttemptedGeneration": release.Status.LastAttemptedGeneration,
	})
}

func (c *controller) install(ctx context.Context, release *helmv2.HelmRelease) error {
	if err := c.awaitInputs(ctx, release); err != nil {
		return err
	}
	name, err := c.chartName(ctx, release)
	if err != nil {
		return err
	}
	target, err := c.target(ctx, release)
	if err != nil {
		return err
	}
	chart := chartNamed(name, release.GetReleaseNamespace())
	if chart.skippable && release.GetInstall().CRDs == helmv2.Skip {
		chart.crds = nil
	}
	if release.Status.LastAttemptedGeneration != release.Generation {
		if err := render(ctx, target, name, release); err != nil {
			return err
		}
		if err := prepareNamespaces(ctx, target, release); err != nil {
			return err
		}
		if err := chart.install(ctx, target); err != nil {
			return err
		}
		release.Status.LastAttemptedGeneration = release.Generation
	}
	return chart.await(ctx, target)
}

// uninstall does nothing if the release's cluster or chart can no longer be told.
func (c *controller) uninstall(ctx context.Context, release *helmv2.HelmRelease) error {
	if release.Status.LastAttemptedGeneration == 0 {
		return nil
	}
	name, _ := c.chartName(ctx, release)
	target, err := c.target(ctx, release)
	if _, gone := errors.AsType[simulator.Pending](err); gone {
		return nil
	} else if err != nil {
		return err
	}
	return chartNamed(name, release.GetReleaseNamespace()).uninstall(ctx, target)
}

func (c *controller) awaitInputs(ctx context.Context, release *helmv2.HelmRelease) error {
	for _, ref := range release.Spec.DependsOn {
		if err := c.awaitReady(ctx, cmp.Or(ref.Namespace, release.Namespace), ref.Name, emptyRelease()); err != nil {
			return err
		}
	}
	for _, ref := range release.Spec.ValuesFrom {
		var values client.Object = &corev1.ConfigMap{}
		if ref.Kind == "Secret" {
			values = &corev1.Secret{}
		}
		if err := simulator.Require(ctx, c.cached, release.Namespace, ref.Name, values); err != nil && !ref.Optional {
			return err
		}
	}
	return nil
}

func (c *controller) awaitReady(ctx context.Context, namespace, name string, into *unstructured.Unstructured) error {
	if err := simulator.Require(ctx, c.cached, namespace, name, into); err != nil || simulator.IsReady(into) {
		return err
	}
	return simulator.Pendingf("%s %s/%s is not ready", into.GetKind(), namespace, name)
}

// chartName returns the name as far as it is known, and is Pending until the chart's source is ready.
func (c *controller) chartName(ctx context.Context, release *helmv2.HelmRelease) (string, error) {
	if chart := release.Spec.Chart; chart != nil {
		ref := chart.Spec.SourceRef
		source := simulator.Object(sourcev1.GroupVersion.WithKind(ref.Kind))
		return path.Base(chart.Spec.Chart), c.awaitReady(ctx, cmp.Or(ref.Namespace, release.Namespace), ref.Name, source)
	}
	ref := release.Spec.ChartRef
	if ref == nil {
		return "", errors.New("set spec.chart or spec.chartRef")
	}
	source := simulator.Object(sourcev1.GroupVersion.WithKind(ref.Kind))
	err := c.awaitReady(ctx, cmp.Or(ref.Namespace, release.Namespace), ref.Name, source)
	chart, _, _ := unstructured.NestedString(source.Object, "spec", "chart")
	url, _, _ := unstructured.NestedString(source.Object, "spec", "url")
	return path.Base(cmp.Or(chart, url)), err
}

// target returns a client for the cluster that a release is installed on.
func (c *controller) target(ctx context.Context, release *helmv2.HelmRelease) (client.Client, error) {
	if release.Spec.KubeConfig == nil {
		return c.local, nil
	}
	ref := release.Spec.KubeConfig.SecretRef
	if ref == nil {
		return nil, simulator.Pending("set spec.kubeConfig.secretRef: the sandbox has no other way to a cluster")
	}
	var secret corev1.Secret
	if err := simulator.Require(ctx, c.cached, release.Namespace, ref.Name, &secret); err != nil {
		return nil, err
	}
	content := secret.Data[cmp.Or(ref.Key, "value")]
	if content == nil && ref.Key == "" {
		content = secret.Data["value.yaml"]
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(content)
	if err != nil {
		return nil, simulator.Pendingf("Secret %s/%s holds no kubeconfig", release.Namespace, ref.Name)
	}
	if target := c.clusters(config.Host); target != nil {
		return target, nil
	}
	return nil, simulator.Pendingf("no cluster of the sandbox answers at %s", config.Host)
}

// prepareNamespaces follows Helm, which creates the release's namespace on
// request, but never the one that holds its record.
func prepareNamespaces(ctx context.Context, target client.Client, release *helmv2.HelmRelease) error {
	if release.GetInstall().CreateNamespace {
		err := target.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: release.GetReleaseNamespace()}})
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if err := simulator.Require(ctx, target, "", release.GetReleaseNamespace(), &corev1.Namespace{}); err != nil {
		return fmt.Errorf("%w: create it, or set spec.install.createNamespace", err)
	}
	if err := simulator.Require(ctx, target, "", release.GetStorageNamespace(), &corev1.Namespace{}); err != nil {
		return fmt.Errorf("%w: create it, or set spec.storageNamespace", err)
	}
	return nil
}
