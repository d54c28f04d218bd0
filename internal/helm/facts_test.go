package helm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"coppice.dev/coppice/internal/helm"
)

func readFacts(t *testing.T, content string) (helm.Facts, error) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "facts.yaml")
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return helm.ReadFacts(name)
}

func TestFactsAsPeopleSaveThem(t *testing.T) {
	const clean = "apiVersion: v1\nkind: Node\nmetadata: {name: a}\n---\nkind: List\nitems:\n- {apiVersion: apps/v1beta2, kind: DaemonSet, metadata: {name: b, namespace: c}, spec: {size: 2}}\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, content := range []string{clean, wide, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r")} {
		facts, err := readFacts(t, content)
		found, _ := facts.Lookup("apps/v1", "DaemonSet", "c", "b")
		if spec, _ := found["spec"].(map[string]any); err != nil || len(facts) != 2 || spec["size"] != int64(2) {
			t.Errorf("%q gives %v, %v", content, facts, err)
		}
	}
	for content, want := range map[string]string{"": "is empty", "a: [": "line 1", "kind: List\nitems: []\nkind: List": "line 3: duplicate key kind", "kind: Node\n": "without apiVersion"} {
		if _, err := readFacts(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", content, err, want)
		}
	}
}
