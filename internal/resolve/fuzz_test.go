package resolve

import (
	"fmt"
	"strings"
	"testing"

	"coppice.dev/coppice/internal/gotpl"
	"coppice.dev/coppice/internal/values"
)

// Whatever a template does with a secret, neither its result nor a message shows it, and a failure is recorded.
func FuzzTemplateKeepsASecret(f *testing.F) {
	for _, seed := range []string{`{{ .Values.s.p | upper }}`, `{{ tuple .Values.s true | include "set-only-if" }}`, `{{ fail .Values.s.p }}`, `{{ index .Values .Values.s.p }}`, `{{ .Values.t }}`} {
		f.Add(seed)
	}
	const secret = "zq7xk2wv"
	f.Fuzz(func(t *testing.T, text string) {
		var problems values.Problems
		at := values.Position{Source: &values.Source{Name: "values.yaml"}}
		root := values.Merge(values.From(map[string]any{"s": map[string]any{"p": secret}}, at, true), values.From(map[string]any{"t": text, "n": 1}, at, false))
		n := New(root, Options{Engine: &gotpl.Engine{}, Problems: &problems}).Value("t")
		if n.Broken && !problems.Failed() {
			t.Errorf("%s fails in silence", text)
		}
		if shown := fmt.Sprint(n.Masked(), problems.Err()); strings.Contains(strings.ToLower(shown), secret) && !strings.Contains(strings.ToLower(text), secret) {
			t.Errorf("%s shows %s", text, shown)
		}
	})
}
