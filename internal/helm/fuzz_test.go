package helm_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/helm"
	"coppice.dev/coppice/internal/helm/helmtest"
)

// unlike matches what Helm has no limit on, what gives another result each time, and what docs/sylva.md lists as different.
var unlike = regexp.MustCompile(`\d{4}|\de|0x|rand|gen|now|ago|[dD]ate|uuid|shuffle|crypt|htpasswd|derive|keys|values|%[^a-oq-z]|\b(set|dig|typeOf|typeIs\w*|\w*[mM]erge\w*|\w*[dD]eepEqual)\b|\.Values\b[^.]|\s[.$][\s)}|]|\.(Chart|Capabilities|Files|Template)|loop|-- `)

// A template prints what Helm prints, or fails where Helm does.
func FuzzTemplate(f *testing.F) {
	content, err := os.ReadFile("testdata/templates.txt")
	if err != nil {
		f.Fatal(err)
	}
	seeds := 0
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimPrefix(strings.TrimSpace(line), "! "); strings.HasPrefix(line, "{{") && !unlike.MatchString(line) {
			if seeds++; seeds%3 == 0 {
				f.Add(line)
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if unlike.MatchString(text) {
			return
		}
		dir, req := chart(t, sampleValues+templateOf(text)), helm.Request{Name: "first", Namespace: "space"}
		got, err := render(dir, req, nil)
		if strings.Contains(got, "Capabilities:0x") {
			return // an address in memory
		}
		if want, wantErr := helmtest.Helm(dir, req, nil); (err == nil) != (wantErr == nil) || got != want {
			t.Errorf("%s\ncoppice: %s %v\nHelm: %s %v", text, got, err, want, wantErr)
		}
	})
}

// Every fact that is accepted can be looked up.
func FuzzFacts(f *testing.F) {
	f.Add("apiVersion: v1\nkind: Node\nmetadata: {name: a}\n---\nitems:\n- {apiVersion: apps/v1, kind: B, metadata: {name: b, namespace: c}}\n")
	f.Add(`{"kind": "List", "items": [{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "sops") {
			return // it would run the user's
		}
		facts, err := readFacts(t, text)
		if err != nil && !strings.Contains(err.Error(), "facts.yaml") {
			t.Errorf("%v does not name the file", err)
		}
		for _, fact := range facts {
			name := fact["metadata"].(map[string]any)["name"].(string)
			if found, _ := facts.Lookup(fact["apiVersion"].(string), fact["kind"].(string), "", name); found["kind"] != fact["kind"] {
				t.Errorf("%v is not found", fact)
			}
		}
	})
}
