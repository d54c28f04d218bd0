package formats

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/matrix"
	"coppice.dev/coppice/internal/osimage/store"
	"coppice.dev/coppice/internal/release"
)

func TestARecording(t *testing.T) {
	example := read(t, recording)
	played, err := coppice(t, "replay", recording, "-o", "json")
	check(t, err)
	want, got := slices.Collect(bytes.Lines(example)), slices.Collect(bytes.Lines(played))
	if len(got) != len(want) {
		t.Fatalf("it has %d events, want %d", len(got), len(want))
	}
	for i := range want {
		if paths := lost("", parse(t, want[i]), parse(t, got[i])); paths != nil {
			t.Errorf("line %d has lost %v", i+1, paths)
		}
	}
	_, err = coppice(t, "replay", write(t, t.TempDir(), "later.jsonl", bytes.Replace(example, []byte(`"format":1`), []byte(`"format":2`), 1)))
	refused(t, err, "later.jsonl.*format 2.*a newer one")
}

// TestOwnLibrary, in internal/matrix, follows each of the example's entries into a job.
func TestACILibrary(t *testing.T) {
	_, err := matrix.LoadLibrary(library)
	check(t, err)
	_, err = matrix.LoadLibrary(write(t, t.TempDir(), "later.yaml", bytes.Replace(read(t, library), []byte("format: 1"), []byte("format: 2"), 1)))
	refused(t, err, "later.yaml:1.*format.*this coppice")
}

func TestAStoreOfImages(t *testing.T) {
	const sha256, content = "42f0d64e247aa6f9e593f45ee159b2bdc8f7ba3f1f65952e75d9d2f6047b0cc1", "the content of an image\n"
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/store-1")))
	images := store.Store(dir)
	unlock, err := images.Claim()
	check(t, err)
	check(t, unlock())
	sizes, err := images.Sizes()
	check(t, err)
	file, err := images.Open(sha256)
	check(t, err)
	defer file.Close()
	if got, err := io.ReadAll(file); err != nil || string(got) != content || len(sizes) != 1 || sizes[sha256] != int64(len(content)) {
		t.Errorf("got %q among %v: %v", got, sizes, err)
	}

	write(t, dir, "format", []byte("2\n"))
	partial := write(t, dir, "partial-1", nil)
	_, err = images.Claim()
	refused(t, err, "format 2")
	if _, err := os.Stat(partial); err != nil {
		t.Errorf("a file of the later store was removed: %v", err)
	}
}

// Only Flux reads an artifact, so this holds the writer to the example.
func TestAReleasesArtifact(t *testing.T) {
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": "app"}}}
	r := &release.Release{Cluster: "edge", Namespace: "edge", Context: release.Workload, Units: []release.Unit{
		{Name: "flux-system"},
		{
			Name: "app", DependsOn: []string{"flux-system"}, Objects: []*unstructured.Unstructured{namespace},
			Spec: kustomizev1.KustomizationSpec{Interval: metav1.Duration{Duration: time.Hour}, Prune: true},
		},
	}}
	files, err := r.Files()
	check(t, err)
	written := map[string]any{}
	for _, f := range files {
		written[f.Path] = parse(t, f.Content)
	}
	const dir = "testdata/artifact-1"
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if paths := lost(path, parse(t, read(t, filepath.Join(dir, path))), written[path]); paths != nil {
			return fmt.Errorf("the artifact has lost %v", paths)
		}
		return nil
	}))
}
