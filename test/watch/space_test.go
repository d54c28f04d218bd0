package watch

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/kube"
	"coppice.dev/coppice/internal/registry"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/settings"
	"coppice.dev/coppice/internal/watch"
)

// space is one test's namespace. In the YAML that it takes, NS stands for its name.
type space struct {
	*cluster
	t    *testing.T
	name string
}

func (c *cluster) space(t *testing.T, name string) space {
	t.Helper()
	check(t, kube.EnsureNamespace(t.Context(), c.api, name))
	return space{c, t, name}
}

func (s space) object(text string) *unstructured.Unstructured {
	s.t.Helper()
	o := parse(s.t, strings.ReplaceAll(text, "NS", s.name))
	o.SetNamespace(s.name)
	return o
}

// put applies an object, and then its status if it has one.
func (s space) put(text string) *unstructured.Unstructured {
	s.t.Helper()
	o := s.object(text)
	status, hasStatus := o.Object["status"]
	delete(o.Object, "status")
	check(s.t, s.api.Apply(s.t.Context(), client.ApplyConfigurationFromUnstructured(o), client.ForceOwnership))
	if hasStatus {
		o.Object["status"] = status
		check(s.t, s.api.Status().Update(s.t.Context(), o))
	}
	return o
}

func (s space) remove(text string) {
	s.t.Helper()
	check(s.t, s.api.Delete(s.t.Context(), s.object(text)))
}

func (s space) get(text string) *unstructured.Unstructured {
	s.t.Helper()
	o := s.object(text)
	check(s.t, client.IgnoreNotFound(s.api.Get(s.t.Context(), client.ObjectKeyFromObject(o), o)))
	return o
}

func (s space) patch(text, patch string) {
	s.t.Helper()
	check(s.t, s.api.Patch(s.t.Context(), s.object(text), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// publish makes a new revision of the source, with one object in each folder, and waits until source-controller has it.
func (s space) publish(folders map[string]string) {
	s.t.Helper()
	files := []release.File{{Path: "empty/kustomization.yaml", Content: []byte("resources: []")}}
	for folder, content := range folders {
		files = append(files, release.File{Path: folder + "/object.yaml", Content: []byte(strings.ReplaceAll(content, "NS", s.name))})
	}
	artifact, err := release.Pack(files)
	check(s.t, err)
	reg, err := registry.New(settings.Registry{Push: s.registry, PlainHTTP: true})
	check(s.t, err)
	check(s.t, reg.Push(s.t.Context(), s.name, artifact))
	source := fmt.Sprintf("{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: source}, "+
		"spec: {url: 'oci://%s/NS', insecure: true, interval: 24h, ref: {digest: '%s'}}}", s.registry, artifact.Digest)
	s.put(source)
	eventually(s.t, "the source is ready", func() bool { return watch.FluxAt(s.get(source), artifact.Digest.String()).Phase == watch.Ready })
}

// reaches waits until Flux itself says that a unit is in a phase.
func (s space) reaches(name string, phase watch.Phase) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(name, " is ", phase), func() bool { return watch.Flux(s.get(unit(name, "empty", ""))).Phase == phase })
}

func (s space) watch(args ...string) *run {
	s.t.Helper()
	return start(s.t, append([]string{"watch", "--kubeconfig", s.KubeconfigFile, "-n", s.name}, args...)...)
}

// unit is a Kustomization of a folder. more is further fields of its spec.
func unit(name, folder, more string) string {
	return fmt.Sprintf("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s, namespace: NS}, "+
		"spec: {interval: 24h, prune: false, path: %s, sourceRef: {kind: OCIRepository, name: source}, %s}}", name, folder, more)
}

func configMap(name, key string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: NS}, data: {%s: value}}", name, key)
}

// gatedBy makes a unit ready only while there is a ConfigMap. Flux looks every 5 s, or on each retry.
func gatedBy(name string) string {
	return "timeout: 1s, retryInterval: 1s, healthChecks: [{apiVersion: v1, kind: ConfigMap, namespace: NS, name: " + name + "}]"
}

func after(name string) string { return "dependsOn: [{name: " + name + "}]" }
