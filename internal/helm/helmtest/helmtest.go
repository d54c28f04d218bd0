// Package helmtest runs Helm's own code, for tests to compare with.
package helmtest

import (
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"maps"
	"strings"
	"testing"
	"testing/synctest"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/fake"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
)

type constant struct{}

// Read gives the byte from which Sprig makes the letter "a".
func (constant) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'a' - ' '
	}
	return len(p), nil
}

// Pinned runs f with the clock and the source of randomness fixed for the whole
// process, so that neither side of a comparison needs to know. It is not for parallel tests.
func Pinned(t *testing.T, f func(t *testing.T)) {
	t.Helper()
	defer func(reader io.Reader) { rand.Reader = reader }(rand.Reader)
	rand.Reader = constant{}
	synctest.Test(t, f)
}

// Helm returns what `helm template` prints, less an empty first line.
func Helm(dir string, req helm.Request, facts helm.Facts) (string, error) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)
	chart, err := loader.Load(dir)
	if err != nil {
		return "", err
	}
	if req.Defaults != nil {
		chart.Values = codec.Copy(req.Defaults).(map[string]any)
	}
	given := codec.Copy(helm.Merge(req.Values)).(map[string]any)
	if err := chartutil.ProcessDependenciesWithMerge(chart, given); err != nil {
		return "", err
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = chartutil.KubeVersion{Version: "v1.33.0", Major: "1", Minor: "33"}
	options := chartutil.ReleaseOptions{Name: req.Name, Namespace: req.Namespace, Revision: max(1, req.Revision), IsUpgrade: req.Upgrade, IsInstall: !req.Upgrade}
	values, err := chartutil.ToRenderValuesWithSchemaValidation(chart, given, options, capabilities, req.SkipSchema)
	if err != nil {
		return "", err
	}
	files, err := engine.RenderWithClientProvider(chart, values, cluster(facts))
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	var out strings.Builder
	for _, m := range manifests {
		fmt.Fprintf(&out, "---\n# Source: %s\n%s\n", m.Name, m.Content)
	}
	for _, h := range hooks {
		fmt.Fprintf(&out, "---\n# Source: %s\n%s\n", h.Path, h.Manifest)
	}
	return out.String(), err
}

// cluster is a simulated API server that holds some facts.
type cluster helm.Facts

func (c cluster) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	var objects []runtime.Object
	for _, fact := range c {
		if o := (&unstructured.Unstructured{Object: fact}); o.GetKind() == kind {
			objects = append(objects, o)
		}
	}
	client := fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{resource: kind + "List"}, objects...)
	return client.Resource(resource), kind != "Node" && kind != "Namespace", nil
}

// Coppice returns the same of coppice.
func Coppice(chart *helm.Chart, req helm.Request, facts helm.Facts) (string, error) {
	req.Engine.Lookup = facts.Lookup
	result, err := chart.Render(req)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, m := range result.Manifests {
		out.WriteString(m.String())
	}
	return out.String(), nil
}

// Difference shows where two outputs part, or is empty.
func Difference(got, want string) string {
	if got == want {
		return ""
	}
	at := 0
	for at < len(got) && at < len(want) && got[at] == want[at] {
		at++
	}
	around := func(text string) string { return text[max(0, at-300):min(len(text), at+200)] }
	return fmt.Sprintf("at byte %d, coppice has:\n%s\nand Helm has:\n%s", at, around(got), around(want))
}
