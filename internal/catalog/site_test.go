package catalog_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/render"
	"coppice.dev/coppice/internal/values"
)

type files map[string]string

// load renders a Docker site, and returns its warnings and errors as text.
func load(t *testing.T, content files, sets ...string) (*render.Site, string) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if !strings.Contains(content["values.yaml"], "k8s_version") {
		sets = append(sets, "cluster.k8s_version=v1.34.3")
	}
	s, warnings, err := render.Load(t.Context(), dir, render.Options{Sets: sets})
	messages := values.Mistakes(warnings).Error()
	if err != nil {
		messages = strings.TrimPrefix(messages+"\n"+err.Error(), "\n")
	}
	return s, messages
}

func mustLoad(t *testing.T, content files, sets ...string) *render.Site {
	t.Helper()
	s, messages := load(t, content, sets...)
	if messages != "" {
		t.Fatal(messages)
	}
	return s
}

func unit(t *testing.T, r *release.Release, name string) release.Unit {
	t.Helper()
	u, ok := r.Unit(name)
	if !ok {
		t.Fatalf("the %s release has no unit %s", r.Context, name)
	}
	return u
}

// field returns, as JSON, a field of the unit's first object of a kind.
func field(t *testing.T, u release.Unit, kind, path string) string {
	t.Helper()
	for _, o := range u.Objects {
		if o.GetKind() == kind {
			v, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
			return asJSON(v)
		}
	}
	t.Fatalf("unit %s has no %s", u.Name, kind)
	return ""
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func releases(s *render.Site) []*release.Release {
	all := []*release.Release{s.Management().Bootstrap}
	for _, c := range s.Clusters {
		all = append(all, c.Release)
	}
	return all
}
