package deploy

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/kustomize"
	"github.com/fluxcd/pkg/ssa/normalize"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/watch"
)

// fluxInstall is how the Flux unit installs Flux, once there is a Flux to run it.
type fluxInstall struct {
	source        registry.Source
	kustomization *unstructured.Unstructured
	spec          kustomizev1.KustomizationSpec
	secrets       []*unstructured.Unstructured
}

func readFluxUnit(r *release.Release) (*fluxInstall, error) {
	unit, _ := r.Unit(release.FluxUnit)
	f := &fluxInstall{secrets: secrets(unit, false)}
	for _, o := range unit.Objects {
		switch o.GetKind() {
		case kustomizev1.KustomizationKind:
			var typed kustomizev1.Kustomization
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &typed); err != nil {
				return nil, fmt.Errorf("unit %s: %w", release.FluxUnit, err)
			}
			f.kustomization, f.spec = o, typed.Spec
		case "OCIRepository":
			f.source.URL, _, _ = unstructured.NestedString(o.Object, "spec", "url")
			f.source.Tag, _, _ = unstructured.NestedString(o.Object, "spec", "ref", "tag")
			f.source.Digest, _, _ = unstructured.NestedString(o.Object, "spec", "ref", "digest")
			f.source.PlainHTTP, _, _ = unstructured.NestedBool(o.Object, "spec", "insecure")
		}
	}
	if f.kustomization == nil || f.source.Tag == "" && f.source.Digest == "" {
		return nil, fmt.Errorf("unit %s must be enabled, and take Flux from an OCI artifact by tag or digest", release.FluxUnit)
	}
	return f, nil
}

// installFlux does what the Flux unit will do, in kustomize-controller's own
// name, so that the unit finds nothing to change.
func (b *bootstrap) installFlux(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "coppice-flux-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	source, err := b.Host.Mirror(ctx, b.flux.source)
	if err != nil {
		return err
	}
	if err := registry.Pull(ctx, source, dir); err != nil {
		return err
	}
	if err := b.retry(ctx, func(ctx context.Context) error { return applySecrets(ctx, b.source, b.flux.secrets) }); err != nil {
		return err
	}
	objects, err := b.flux.build(ctx, b.source, dir)
	if err != nil {
		return fmt.Errorf("cannot build unit %s: %w", release.FluxUnit, err)
	}

	for _, o := range definitionsFirst(objects) {
		if err := b.retry(ctx, func(ctx context.Context) error { return b.flux.apply(ctx, b.source, o) }); err != nil {
			return err
		}
	}
	return watch.Until(ctx, b.Progress, deploymentsReady(b.source, objects))
}

// definitionsFirst puts namespaces, CRDs and cluster roles before what may need them.
func definitionsFirst(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	var first, rest []*unstructured.Unstructured
	for _, o := range objects {
		if ssautils.IsClusterDefinition(o) {
			first = append(first, o)
		} else {
			rest = append(rest, o)
		}
	}
	return append(first, rest...)
}

// apply writes an object with the unit's labels. Flux's own package for this would bring kubectl into every command.
func (f *fluxInstall) apply(ctx context.Context, api client.Writer, o *unstructured.Unstructured) error {
	o = o.DeepCopy()
	group := kustomizev1.GroupVersion.Group
	o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{group + "/name": f.kustomization.GetName(), group + "/namespace": f.kustomization.GetNamespace()}))
	if err := api.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner("kustomize-controller"), client.ForceOwnership); err != nil {
		return fmt.Errorf("cannot apply %s: %w", kube.Describe(o), err)
	}
	return nil
}

// build turns the unpacked artifact into objects as kustomize-controller does.
func (f *fluxInstall) build(ctx context.Context, api client.Client, root string) ([]*unstructured.Unstructured, error) {
	dir := filepath.Join(root, filepath.Clean("/"+f.spec.Path))
	if _, err := kustomize.NewGenerator(root, *f.kustomization).WriteFile(dir); err != nil {
		return nil, err
	}
	resources, err := kustomize.SecureBuild(root, dir, false)
	if err != nil {
		return nil, err
	}
	if f.spec.PostBuild != nil {
		always := f.spec.PostBuild.SubstituteStrategy == kustomizev1.SubstituteStrategyAlways
		for _, resource := range resources.Resources() {
			// The resource is changed in place.
			if _, err := kustomize.SubstituteVariables(ctx, api, *f.kustomization, resource,
				kustomize.SubstituteWithStrict(true), kustomize.SubstituteWithAlways(always)); err != nil {
				return nil, err
			}
		}
	}
	content, err := resources.AsYaml()
	if err != nil {
		return nil, err
	}
	objects, err := ssautils.ReadObjects(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	if err := normalize.UnstructuredList(objects); err != nil {
		return nil, err
	}
	if common := f.spec.CommonMetadata; common != nil {
		ssautils.SetCommonMetadata(objects, common.Labels, common.Annotations)
	}
	return objects, nil
}

func deploymentsReady(api client.Reader, objects []*unstructured.Unstructured) watch.Check {
	return func(ctx context.Context) (string, error) {
		var unready []string
		for _, o := range objects {
			if o.GetKind() != "Deployment" {
				continue
			}
			live, err := reread(ctx, api, o)
			if err != nil {
				return "", err
			}
			result, err := status.Compute(live)
			if err != nil {
				return "", err
			}
			if result.Status != status.CurrentStatus {
				unready = append(unready, o.GetName())
			}
		}
		if len(unready) == 0 {
			return "", nil
		}
		return watch.Plural("Deployment", unready), nil
	}
}
