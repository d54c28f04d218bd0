package release

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func example() *Release {
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": "a"}}}
	return &Release{Cluster: "c", Namespace: "ns", Context: Management, Units: []Unit{
		{Name: "a", Objects: []*unstructured.Unstructured{namespace}, Secrets: []Secret{{Object: Salt{}.Secret("ns", "a", map[string]string{"k": "MARK"})}}},
		{Name: "b", DependsOn: []string{"a"}},
		{Name: "c", DependsOn: []string{"b"}},
		{Name: "d"},
	}}
}

func deliver(t *testing.T, r *Release) *Delivery {
	t.Helper()
	d, err := r.Delivery(Origin{Address: "registry.example.net/x", Username: "u", Password: "MARK"})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestNamesFromHashesNeverChange(t *testing.T) {
	if got := (Salt{}).Secret("ns", "p", map[string]string{"b": "2", "a": "1"}).GetName(); got != "p-b8b6d9c85c" {
		t.Errorf("got %s: a new name replaces machines", got)
	}
}

func TestArtifactHasAFolderPerUnitAndNoSecret(t *testing.T) {
	layers, err := deliver(t, example()).Artifact.Image.Layers()
	if err != nil {
		t.Fatal(err)
	}
	packed, err := layers[0].Compressed()
	if err != nil {
		t.Fatal(err)
	}
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for archive := tar.NewReader(unpacked); ; {
		header, err := archive.Next()
		if err != nil {
			break
		}
		names = append(names, header.Name)
		if content, _ := io.ReadAll(archive); strings.Contains(string(content), "Secret") {
			t.Errorf("%s holds %s", header.Name, content)
		}
	}
	want := "release.yaml units/a/objects.yaml units/a/kustomization.yaml units/b/kustomization.yaml units/c/kustomization.yaml units/d/kustomization.yaml"
	if got := strings.Join(names, " "); got != want {
		t.Errorf("got %s", got)
	}
}

func TestDigestFollowsSpecsAndContent(t *testing.T) {
	digest := func(change func(*Release)) string {
		r := example()
		change(r)
		return deliver(t, r).Artifact.Digest.Hex
	}
	seen := map[string]bool{}
	for _, change := range []func(*Release){
		func(*Release) {},
		func(r *Release) { r.Units[0].Objects[0].SetName("z") },
		func(r *Release) { r.Units[1].Spec.Prune = true },
		func(r *Release) { r.Units[3].DependsOn = []string{"a"} },
	} {
		first := digest(change)
		if seen[first] || digest(change) != first {
			t.Errorf("release %d has the digest of another, or two of its own", len(seen))
		}
		seen[first] = true
	}
}

func TestMaskedHidesOnlyItsCopy(t *testing.T) {
	secret := deliver(t, example()).SourceSecrets[0]
	value := func(o *unstructured.Unstructured) any { return o.Object["data"].(map[string]any)[".dockerconfigjson"] }
	if masked := Masked(secret); value(masked) != "(secret)" || value(secret) == "(secret)" {
		t.Errorf("got %v from %v", masked, secret)
	}
}

func TestDependents(t *testing.T) {
	if got := slices.Sorted(maps.Keys(example().Dependents("a"))); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("got %v", got)
	}
}
