package helm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/helm/codec"
	"coppice.dev/coppice/internal/limit"
)

// Manifest is one document of a rendered chart.
type Manifest struct {
	// Source is the template that gave it, below the chart's name.
	Source, Text, Kind string
	// Object is empty for a document that has only comments.
	Object map[string]any
	// Hooks names the events that it is a hook for.
	Hooks []string
}

// String is the document as `helm template` prints it.
func (m Manifest) String() string { return "---\n# Source: " + m.Source + "\n" + m.Text + "\n" }

var hookEvents = strings.Fields("pre-install post-install pre-delete post-delete pre-upgrade post-upgrade pre-rollback post-rollback test test-success")

func manifests(files map[string]string) (all []Manifest, err error) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, text := range documents(files[name]) {
			m := Manifest{Source: name, Text: text}
			if err := m.read(); err != nil {
				return nil, fmt.Errorf("YAML parse error on %s: %w", name, err)
			}
			if !slices.ContainsFunc(m.Hooks, func(event string) bool { return !slices.Contains(hookEvents, event) }) {
				all = append(all, m)
			}
		}
	}
	rank := func(m Manifest) (n int) {
		if n = slices.Index(releaseutil.InstallOrder, m.Kind); n < 0 {
			n = len(releaseutil.InstallOrder)
		}
		if m.Hooks != nil {
			n += len(releaseutil.InstallOrder) + 1
		}
		return n
	}
	slices.SortStableFunc(all, func(a, b Manifest) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Kind, b.Kind)) })
	return all, nil
}

// documents splits a file where Helm does. Of two markers in a row, it leaves the second in the document.
func documents(text string) (found []string) {
	const blanks = " \t\r\n\f"
	if rest, ok := strings.CutPrefix(strings.TrimSpace(text), "---"); ok {
		text = rest
	}
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimLeft(text, blanks) {
		var document string
		document, text, _ = strings.Cut(text, "\n---")
		found = append(found, strings.TrimSpace(document))
	}
	return found
}

func (m *Manifest) read() (err error) {
	m.Object, err = codec.ReadYAML(m.Text)
	if limit.Passed(err) {
		return err
	}
	var head releaseutil.SimpleHead
	// Helm judges a document by reading its head alone, which is slow unless it is given no more than that.
	text := []byte(m.Text)
	if err == nil {
		text = []byte(codec.ToJSON(map[string]any{"apiVersion": m.Object["apiVersion"], "kind": m.Object["kind"], "metadata": m.Object["metadata"]}))
	}
	if err != nil || json.Unmarshal(text, &head) != nil {
		if err := yaml.Unmarshal([]byte(m.Text), &head); err != nil {
			return err
		}
	}
	if m.Kind = head.Kind; head.Metadata == nil {
		return nil
	}
	if events, ok := head.Metadata.Annotations[release.HookAnnotation]; ok {
		for event := range strings.SplitSeq(events, ",") {
			m.Hooks = append(m.Hooks, strings.ToLower(strings.TrimSpace(event)))
		}
	}
	return nil
}
