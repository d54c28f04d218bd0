package render_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/values"
)

var (
	infrastructures = []string{"capd", "capm3", "capo"}
	bootstraps      = []string{"cabpk", "cabpr", "cabpck"}
)

// eachCombination runs a test for each pair of providers.
func eachCombination(t *testing.T, test func(t *testing.T, infra, bootstrap string)) {
	for _, infra := range infrastructures {
		for _, bootstrap := range bootstraps {
			t.Run(infra+"-"+bootstrap, func(t *testing.T) { test(t, infra, bootstrap) })
		}
	}
}

func writeFiles(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// try renders a combination with more values over it.
func try(t testing.TB, infra, bootstrap, more string) (*render.Site, []*values.Problem, error) {
	t.Helper()
	return tryWithSecrets(t, infra, bootstrap, more, "")
}

func tryWithSecrets(t testing.TB, infra, bootstrap, more, secrets string) (*render.Site, []*values.Problem, error) {
	t.Helper()
	dir := writeFiles(t, map[string]string{"values.yaml": "", "more.yaml": more, "secrets.yaml": secrets})
	var files []string
	for _, name := range []string{"common", infra, bootstrap} {
		files = append(files, filepath.Join("testdata", "sites", name+".yaml"))
	}
	return render.Load(t.Context(), dir, render.Options{Files: append(files, filepath.Join(dir, "more.yaml"), filepath.Join(dir, "secrets.yaml"))})
}

// management is try, for values that have no mistake.
func management(t testing.TB, infra, bootstrap, more string) *render.Cluster {
	t.Helper()
	site, _, err := try(t, infra, bootstrap, more)
	if err != nil {
		t.Fatal(err)
	}
	return site.Management()
}

// clusterObjects returns the Secrets and objects of a release's cluster unit.
func clusterObjects(r *release.Release) []*unstructured.Unstructured {
	unit, _ := r.Unit(release.ClusterUnit)
	var objects []*unstructured.Unstructured
	for _, secret := range unit.Secrets {
		objects = append(objects, secret.Object)
	}
	return append(objects, unit.Objects...)
}

func asYAML(t testing.TB, objects ...*unstructured.Unstructured) string {
	t.Helper()
	var documents []string
	for _, o := range objects {
		text, err := yaml.Marshal(o.Object)
		if err != nil {
			t.Fatal(err)
		}
		documents = append(documents, string(text))
	}
	return strings.Join(documents, "---\n")
}

// find returns the first object whose kind ends so.
func find(t testing.TB, objects []*unstructured.Unstructured, kind string) *unstructured.Unstructured {
	t.Helper()
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return strings.HasSuffix(o.GetKind(), kind) })
	if i < 0 {
		t.Fatalf("there is no %s", kind)
	}
	return objects[i]
}

func named(t testing.TB, objects []*unstructured.Unstructured, name string) *unstructured.Unstructured {
	t.Helper()
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetName() == name })
	if i < 0 {
		t.Fatalf("nothing is named %s", name)
	}
	return objects[i]
}

func field(o *unstructured.Unstructured, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return value
}

// pools returns the control plane and the machine deployments as text. They hold all that replaces a machine.
func pools(t testing.TB, r *release.Release) string {
	return asYAML(t, slices.DeleteFunc(clusterObjects(r), func(o *unstructured.Unstructured) bool {
		return o.GetKind() != "MachineDeployment" && !strings.HasSuffix(o.GetKind(), "ControlPlane")
	})...)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
