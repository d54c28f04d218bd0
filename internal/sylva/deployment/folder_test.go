package deployment

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/codec"
)

func TestAFolderHoldsAllThatItsKustomizationsBorrow(t *testing.T) {
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{
		"units/own/kustomization.yaml": {Data: []byte("# ../commented\nresources: [../first, ../second] # ../commented\n")},
		"units/own/chart/Chart.yaml":   {Data: []byte("dependencies: [{repository: 'file://../../library'}]")},
		"units/library/a.yaml":         {Data: []byte("of a dependency")},
		"units/first/a.yaml":           {Data: []byte("of the first")},
		"units/second/a.yaml":          {Data: []byte("of the second")},
		"units/linked/a.yaml":          {Data: []byte("behind a link")},
		"units/own/link":               {Data: []byte("../linked"), Mode: os.ModeSymlink},
		"units/commented/a.yaml":       {Data: []byte("of a comment")},
	}); err != nil {
		t.Fatal(err)
	}
	text := (&Catalog{root: root}).Folder("./units/own").Text
	for part, want := range map[string]bool{"of the first": true, "of the second": true, "behind a link": true, "of a dependency": true, "of a comment": false} {
		if strings.Contains(text, part) != want {
			t.Errorf("holding %q should be %t:\n%s", part, want, text)
		}
	}
}

func TestWhatAUnitTakesFromTheCheckoutByAnotherWay(t *testing.T) {
	unbuilt := func(spec map[string]any, claim string) string {
		root := t.TempDir()
		if err := os.CopyFS(root, fstest.MapFS{
			"kustomization.yaml":         {Data: []byte("resources: [site/db]")},
			"units/nest/nested.yaml":     {Data: []byte("spec: {path: $PATH, sourceRef: {}}")},
			"site/app/a.yaml":            {Data: []byte("")},
			"site/db/kustomization.yaml": {Data: []byte("resources: [claim.yaml]")},
			"site/db/claim.yaml":         {Data: []byte("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + claim + "}}")},
		}); err != nil {
			t.Fatal(err)
		}
		source := map[string]any{"kind": "GitRepository", "metadata": map[string]any{"name": "site"}, "spec": map[string]any{"ref": map[string]any{"commit": strings.Repeat("0", 40)}}}
		r := &Release{Catalog: &Catalog{root: root}, Objects: []*unstructured.Unstructured{{Object: source}}, facts: helm.Facts{}.Lookup}
		u, err := r.unit("a", &unstructured.Unstructured{Object: map[string]any{"spec": spec}})
		if err != nil {
			t.Fatal(err)
		}
		return u.Unbuilt
	}
	for _, text := range []string{
		"{sourceRef: {kind: GitRepository, name: site}, path: ./}",
		"{sourceRef: {kind: GitRepository, name: other}, path: ./site/app, components: [../db]}",
		"{sourceRef: {kind: GitRepository, name: sylva-core}, path: ./units/nest, postBuild: {substitute: {PATH: ./site/db}}}",
	} {
		if spec := codec.FromYAML(text); unbuilt(spec, "old") == unbuilt(spec, "new") {
			t.Errorf("%s does not see its claim", text)
		}
	}
}
