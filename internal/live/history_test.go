package live

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"coppice.dev/coppice/internal/plan"
	"coppice.dev/coppice/internal/values"
)

const historyValues = "version: 1.30\nlist: [1, yes]\nproxy: http://a:b@c\ngone: null\n"

// historyFormat1 is historyValues as format 1 stores it. It must open for ever.
const historyFormat1 = `{"format": 1, "applies": [{"earlier": ["a"], "values": {"type": "map", "fields": {
	"version": {"type": "float", "text": "1.30", "value": "1.3", "file": "values.yaml", "line": 1},
	"list": {"type": "list", "items": [{"type": "int", "text": "1", "value": "1"}, {"type": "bool", "text": "yes", "value": "true"}]},
	"proxy": {"type": "text", "text": "http://a:b@c", "secret": true},
	"gone": {"type": "null"}}}}]}`

func zipped(t *testing.T, text string) []byte {
	t.Helper()
	var content bytes.Buffer
	w := gzip.NewWriter(&content)
	if _, err := w.Write([]byte(text)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return content.Bytes()
}

func TestHistoryOpensWhole(t *testing.T) {
	tree := values.Parse(values.Source{Name: "values.yaml"}, []byte(historyValues), &values.Problems{})
	api := client.WithFieldOwner(fake.NewClientBuilder().Build(), "test")
	if err := Remember(t.Context(), api, "edge", []plan.Applied{{Values: tree, Earlier: []string{"a"}}}); err != nil {
		t.Fatal(err)
	}
	written, err := History(t.Context(), api, "edge")
	if err != nil {
		t.Fatal(err)
	}
	released, err := decodeHistory(zipped(t, historyFormat1))
	if err != nil {
		t.Fatal(err)
	}
	for _, got := range []plan.Applied{written[0], released[0]} {
		if changes := values.Diff(got.Values, tree); len(changes) > 0 || got.Values.Where("version").String() != "values.yaml:1" || !slices.Equal(got.Earlier, []string{"a"}) {
			t.Errorf("got %+v, which differs in %v", got, changes)
		}
	}
	for text, want := range map[string]string{`{"format": 2}`: "format 2", "{": "damaged", `{"format": 1, "applies": [{}]}`: "missing"} {
		if _, err := decodeHistory(zipped(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestHistoryFitsInASecret(t *testing.T) {
	// Each apply has random bytes of its own, which nothing compresses.
	random := rand.NewChaCha8([32]byte{})
	apply := func(name string, size int) plan.Applied {
		content := make([]byte, size)
		_, _ = random.Read(content)
		text := "file: x" + hex.EncodeToString(content)
		return plan.Applied{Values: values.Parse(values.Source{Name: "values.yaml"}, []byte(text), &values.Problems{}), Earlier: []string{name}}
	}
	first, middle, last := apply("first", 10), apply("middle", corev1.MaxSecretSize), apply("last", 10)
	for want, history := range map[string][]plan.Applied{"first last": {first, middle, last}, "": {first, middle}} {
		content, err := encodeHistory(history)
		if err != nil || len(content) > corev1.MaxSecretSize {
			t.Fatalf("got %d bytes, %v", len(content), err)
		}
		kept, err := decodeHistory(content)
		var names []string
		for _, applied := range kept {
			names = append(names, applied.Earlier...)
		}
		if got := strings.Join(names, " "); err != nil || got != want {
			t.Errorf("kept %q, %v, want %q", got, err, want)
		}
	}
}
