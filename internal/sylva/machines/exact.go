package machines

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	oldbootstrap "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1" //nolint:staticcheck // Sylva's chart writes this version
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/helm/engine"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/sylva/deployment"
)

// Installed returns what the chart sylva-capi-cluster makes for a release, if that has a unit cluster.
func Installed(chart *helm.Chart, r *deployment.Release) ([]*unstructured.Unstructured, error) {
	feed, err := r.Feed()
	if feed == nil {
		return nil, err
	}
	objects, err := install(chart, feed, step{})
	if err != nil {
		return nil, errors.New(r.Secrets().Hide(err.Error()))
	}
	return objects, nil
}

// WithHooks returns all that Helm makes of the chart, at an upgrade or at its installation. The two list a map's keys in opposite orders.
func WithHooks(chart *helm.Chart, feed *deployment.Feed, upgrade bool) ([]*unstructured.Unstructured, error) {
	return install(chart, feed, step{upgrade: upgrade, hooks: true, reverse: !upgrade})
}

// step says how the chart is rendered.
type step struct{ upgrade, hooks, reverse bool }

// install renders the chart, and runs the post-renderers.
func install(chart *helm.Chart, feed *deployment.Feed, at step) (objects []*unstructured.Unstructured, err error) {
	request := helm.Request{
		Name: feed.Unit, Namespace: feed.Namespace, Values: feed.Values, Upgrade: at.upgrade,
		Engine: engine.Options{Lookup: feed.Facts, Pin: 1, Reverse: at.reverse},
	}
	if at.upgrade {
		// It comes later, and draws other random values.
		request.Revision, request.Engine.Pin = 2, 2
	}
	result, err := chart.Render(request)
	if err != nil {
		return nil, fmt.Errorf("the cluster chart fails for %s: %w", feed.Namespace, err)
	}
	// Helm gives a post-renderer no hooks.
	var hooks []*unstructured.Unstructured
	for _, m := range result.Manifests {
		if len(m.Object) == 0 {
			continue
		}
		if o := (&unstructured.Unstructured{Object: helm.WholeNumbers(m.Object).(map[string]any)}); m.Hooks == nil {
			objects = append(objects, o)
		} else if at.hooks {
			hooks = append(hooks, o)
		}
	}
	for _, renderer := range feed.PostRenderers {
		if objects, err = postRender(objects, renderer); err != nil {
			// kustomize may go on to quote an object, a Secret among them.
			cause, _, _ := strings.Cut(strings.Split(err.Error(), "\n")[0], "{")
			return nil, fmt.Errorf("a post-renderer of the unit cluster fails for %s: %s", feed.Namespace, cause)
		}
	}
	objects = append(objects, hooks...)
	for _, o := range objects {
		o.SetNamespace(cmp.Or(o.GetNamespace(), feed.Namespace))
	}
	return objects, nil
}

func postRender(objects []*unstructured.Unstructured, renderer any) ([]*unstructured.Unstructured, error) {
	fields, _ := renderer.(map[string]any)
	kustomization, _ := fields["kustomize"].(map[string]any)
	var documents strings.Builder
	for _, o := range objects {
		documents.WriteString("---\n" + codec.ToYAML(o.Object) + "\n")
	}
	files := filesys.MakeFsInMemory()
	for name, content := range map[string]string{
		"objects.yaml":       documents.String(),
		"kustomization.yaml": codec.ToYAML(helm.Merge(kustomization, map[string]any{"resources": []any{"objects.yaml"}})),
	} {
		if err := files.WriteFile(name, []byte(content)); err != nil {
			return nil, err
		}
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
	if err != nil {
		return nil, err
	}
	objects = nil
	for _, resource := range built.Resources() {
		text, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		objects = append(objects, &unstructured.Unstructured{Object: helm.WholeNumbers(codec.FromJSON(string(text))).(map[string]any)})
	}
	return objects, nil
}

// Exact returns the chart's objects for a feed, as the rollout rules read them.
func Exact(chart *helm.Chart, feed *deployment.Feed, upgrade bool) ([]*unstructured.Unstructured, error) {
	objects, err := install(chart, feed, step{upgrade: upgrade})
	for _, o := range objects {
		if o.GetKind() == "MachineDeployment" {
			_ = unstructured.SetNestedField(o.Object, PoolName(feed.Values, o), "metadata", "labels", release.PoolLabel) // without it the pool has the whole name
		}
		if o.GroupVersionKind().Version != "v1beta2" {
			if err := modernise(o); err != nil {
				return nil, fmt.Errorf("the cluster chart's %s %s is malformed: %w", o.GetKind(), o.GetName(), err)
			}
		}
	}
	return objects, err
}

// PoolName returns the pool that an object of the chart owns. Sylva names a deployment after its cluster and its key.
func PoolName(values map[string]any, owner *unstructured.Unstructured) string {
	if owner.GetKind() != "MachineDeployment" {
		return rollout.ControlPlane
	}
	return strings.TrimPrefix(owner.GetName(), release.Text(values, "name")+"-")
}

// moves are where v1beta2 has the fields that decide a rollout, by kind.
var moves = map[string][][2]string{
	"MachineDeployment":   {{"spec.strategy", "spec.rollout.strategy"}},
	"KubeadmControlPlane": {{"spec.rolloutStrategy", "spec.rollout.strategy"}, {"spec.machineTemplate.infrastructureRef", "spec.machineTemplate.spec.infrastructureRef"}},
	"RKE2ControlPlane":    {{"spec.infrastructureRef", "spec.machineTemplate.spec.infrastructureRef"}, {"spec.machineTemplate.infrastructureRef", "spec.machineTemplate.spec.infrastructureRef"}},
}

// modernise puts what the rollout rules read of an older object where they look for it.
func modernise(o *unstructured.Unstructured) error {
	for _, move := range moves[o.GetKind()] {
		from := strings.Split(move[0], ".")
		if v, found, _ := unstructured.NestedFieldNoCopy(o.Object, from...); found {
			unstructured.RemoveNestedField(o.Object, from...)
			if err := unstructured.SetNestedField(o.Object, v, strings.Split(move[1], ".")...); err != nil {
				return err
			}
		}
	}
	if _, has, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "rolloutStrategy"); !has && o.GetKind() == "RKE2ControlPlane" {
		// Its webhook fills this in.
		if err := unstructured.SetNestedField(o.Object, "RollingUpdate", "spec", "rolloutStrategy", "type"); err != nil {
			return err
		}
	}
	if version, found, _ := unstructured.NestedString(o.Object, "spec", "agentConfig", "version"); found {
		if _, has, _ := unstructured.NestedString(o.Object, "spec", "version"); !has {
			_ = unstructured.SetNestedField(o.Object, version, "spec", "version") // spec is a map
		}
	}
	if o.GetKind() == "KubeadmControlPlane" {
		o.SetGroupVersionKind(schema.GroupVersionKind{Group: o.GroupVersionKind().Group, Version: "v1beta2", Kind: o.GetKind()})
		return moderniseKubeadm(o)
	}
	return nil
}

// droppedSettings are those that v1beta2 lacks or no longer compares, and for which Sylva's Cluster API replaces machines.
var droppedSettings = strings.Fields(`useExperimentalRetryJoin clusterConfiguration.networking clusterConfiguration.kubernetesVersion
	clusterConfiguration.clusterName clusterConfiguration.featureGates clusterConfiguration.apiServer.timeoutForControlPlane`)

func moderniseKubeadm(o *unstructured.Unstructured) error {
	spec, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "kubeadmConfigSpec")
	var before oldbootstrap.KubeadmConfigSpec
	var after bootstrapv1.KubeadmConfigSpec
	if err := json.Unmarshal([]byte(codec.ToJSON(spec)), &before); err != nil {
		return err
	}
	if err := oldbootstrap.Convert_v1beta1_KubeadmConfigSpec_To_v1beta2_KubeadmConfigSpec(&before, &after, nil); err != nil {
		return err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&after)
	if err != nil {
		return err
	}
	settings, _ := spec.(map[string]any)
	for _, path := range droppedSettings {
		if v := release.At(settings, strings.Split(path, ".")...); v != nil {
			if err := unstructured.SetNestedField(o.Object, v, strings.Split(rollout.OlderSettings+"."+path, ".")...); err != nil {
				return err
			}
		}
	}
	if err := unstructured.SetNestedField(o.Object, settings["initConfiguration"], strings.Split(rollout.OlderInit, ".")...); err != nil {
		return err
	}
	return unstructured.SetNestedMap(o.Object, fields, "spec", "kubeadmConfigSpec")
}
