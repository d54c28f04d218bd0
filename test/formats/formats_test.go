// Package formats holds coppice to the promise of docs/formats.md: what it has
// stored keeps opening whole, and what a later version stored is refused.
package formats

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// Some examples lie beside other tests that read them.
const (
	pivotRecord = "../../internal/pivot/testdata/record-1.json"
	recording   = "../../internal/watch/event/testdata/format-1.jsonl"
	result      = "../../internal/matrix/play/testdata/result.json"
	handover    = "../../internal/deploy/testdata/handover-1.json"
	library     = "../../internal/matrix/testdata/library-1.yaml"
)

// documents are the formats that are one JSON or YAML document.
var documents = []struct {
	example string
	// open gives the content to coppice's own reader, and returns what that has made of it.
	open func(t *testing.T, content []byte) (any, error)
	// refusal matches the error for format 2.
	refusal string
}{
	{"testdata/saved-1.plan", openPlan, "format 2.*plan again"},
	{"testdata/history-1.json", openHistory, "coppice-values.*format 2"},
	{pivotRecord, openRecord, "coppice-pivot.*format 2"},
	{"testdata/lock-1.yaml", openLock, `os-images.lock.yaml:\d.*format is 2`},
	{"testdata/status-1.json", openStatus, "os-image-server.*format 2"},
	{"testdata/request-1.json", openRequest, "os-image-server-prune.*format 2"},
	{"testdata/coppice-1.yaml", openSettings, `coppice.yaml:\d.*format.*this coppice knows`},
	{"testdata/coppice-1-ownership.yaml", openSettings, `coppice.yaml:\d.*format.*this coppice knows`},
	{"testdata/saved-1-edits.plan", openPlan, "format 2.*plan again"},
	{"testdata/site-1.json", openSiteRecord, "coppice-site.*format 2"},
	{result, openResult, "result.json.*format 2"},
	{"testdata/control-1.json", openControl, "format 2.*coppice sandbox down"},
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

// write puts a file in dir, and returns its path.
func write(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

func parse(t *testing.T, content []byte) (document map[string]any) {
	t.Helper()
	check(t, yaml.Unmarshal(content, &document))
	return document
}

func encode(t *testing.T, v any) []byte {
	t.Helper()
	content, err := json.Marshal(v)
	check(t, err)
	return content
}

// lost returns the paths that the example has, and that what was read lacks or has otherwise. It may have more.
func lost(path string, example, got any) (paths []string) {
	switch want := example.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key := range want {
			paths = append(paths, lost(path+"."+key, want[key], fields[key])...)
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			return []string{path}
		}
		for i := range want {
			paths = append(paths, lost(fmt.Sprintf("%s[%d]", path, i), want[i], items[i])...)
		}
	default:
		if !reflect.DeepEqual(example, got) {
			return []string{path}
		}
	}
	return paths
}

func refused(t *testing.T, err error, pattern string) {
	t.Helper()
	if err == nil || !regexp.MustCompile("(?s)"+pattern).MatchString(err.Error()) {
		t.Errorf("got %v, want a refusal like %s", err, pattern)
	}
}

func TestEveryDocumentOpensWhole(t *testing.T) {
	for _, d := range documents {
		t.Run(filepath.Base(d.example), func(t *testing.T) {
			content := read(t, d.example)
			opened, err := d.open(t, content)
			check(t, err)
			if paths := lost("", parse(t, content), parse(t, encode(t, opened))); paths != nil {
				t.Errorf("it has lost %v", paths)
			}
		})
	}
}

// Once coppice writes a format 2, this fails until that has an example too.
func TestALaterDocumentIsRefused(t *testing.T) {
	for _, d := range documents {
		t.Run(filepath.Base(d.example), func(t *testing.T) {
			later := parse(t, read(t, d.example))
			later["format"] = 2
			_, err := d.open(t, encode(t, later))
			refused(t, err, d.refusal)

			// A later format may give its fields other types, and is not damaged for that.
			for key := range later {
				later[key] = []any{true}
			}
			later["format"] = 2
			_, err = d.open(t, encode(t, later))
			refused(t, err, d.refusal)
		})
	}
}

// Nothing rewrites the examples or their checksums. A new format gets a new example, and a new line in frozen.sha256.
func TestTheExamplesAreFrozen(t *testing.T) {
	frozen := map[string]bool{}
	for line := range strings.Lines(string(read(t, "frozen.sha256"))) {
		sum, path, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if frozen[path] = true; fmt.Sprintf("%x", sha256.Sum256(read(t, path))) != sum {
			t.Errorf("%s has changed, but users have files like it as it was: put it back, and add another example", path)
		}
	}
	examples := []string{pivotRecord, recording, result, library, handover}
	check(t, filepath.WalkDir("testdata", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			examples = append(examples, filepath.ToSlash(path))
		}
		return err
	}))
	for _, path := range examples {
		if !frozen[path] {
			t.Errorf("%s is not frozen: run sha256sum %[1]s >> frozen.sha256", path)
		}
	}
}
