package site

import (
	"testing"

	"coppice.dev/coppice/internal/values"
)

func TestWhatAKustomizationFetchesIsTraced(t *testing.T) {
	const hash = "0123456789abcdef0123456789abcdef01234567"
	for text, want := range map[string]int{
		`resources: ["https://example.net/cm.yaml?ref=main&token=` + hash + `"]`:                     1,
		`resources: ["https://example.net/cm.yaml?ref=` + hash + `"]`:                                1,
		`resources: ["https://user:` + hash + `@example.net/a/b//base"]`:                             1,
		`resources: ["https://example.net/a/b//` + hash + `/base"]`:                                  1,
		`resources: ["https://example.net/a/b//base?ref=release/` + hash + `"]`:                      1,
		`resources: ["https://example.net/a/b//base?version=` + hash + `&ref=main"]`:                 1,
		`resources: ["https://example.net/a/b//base?timeout=9&ref=` + hash + `"]`:                    0,
		`resources: ["https://example.net/a/b/-/raw/` + hash + `/cm.yaml"]`:                          0,
		`resources: ["https://raw.githubusercontent.com/a/b/` + hash + `/cm.yaml"]`:                  0,
		`resources: ["https://example.net/base"]`:                                                    1,
		`configMapGenerator: [{files: ["values=https://example.net/v.yaml"]}]`:                       1,
		`configMapGenerator: [{files: ["https://example.net/v.yaml?ref=main"]}]`:                     1,
		`secretGenerator: [{envs: ["https://example.net/a.env"]}]`:                                   1,
		`patches: [{path: "https://example.net/patch.yaml"}]`:                                        1,
		`configMapGenerator: [{files: [values=values.yaml], literals: ["url=https://example.net"]}]`: 0,
	} {
		r := &reader{trace: &Trace{}, problems: &values.Problems{}}
		r.checkKustomization(values.Parse(values.Source{Name: "kustomization.yaml"}, []byte(text), r.problems))
		if len(r.trace.Unpinned) != want {
			t.Errorf("%s: got %v, want %d places", text, r.trace.Unpinned, want)
		}
	}
}
