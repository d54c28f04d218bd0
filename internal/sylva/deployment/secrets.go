package deployment

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/redact"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/values"
)

// Secrets are texts that must not be printed, the longest first. The chart does
// not follow where a secret goes, so they are found again by their text.
type Secrets []string

// A shorter secret is only found where it is a whole value, since it may well occur in other text by chance.
const shortSecret = 6

var secretName = regexp.MustCompile(`(?i)(passw(or)?d(hash)?|secret|token|credential|private_?key|secret_?key|access_?key)$`)

// SecretsOf returns the secrets among some values, and what their keys' names say is one.
func SecretsOf(trees ...*values.Node) Secrets {
	found := map[string]bool{}
	add := func(text string) {
		for _, form := range slices.Concat(strings.Split(text, "\n"), []string{text}, redact.Spellings(text)) {
			found[strings.TrimSpace(form)] = true
		}
	}
	var walk func(key string, n *values.Node)
	walk = func(key string, n *values.Node) {
		text, isText := n.Value.(string)
		if n.Secret {
			for _, password := range redact.Passwords(text) {
				add(password)
			}
		}
		if n.Secret && (isText || len(n.Text) >= shortSecret) || secretName.MatchString(key) && len(text) >= 16 && !strings.ContainsAny(text, "{-") {
			add(n.Text)
		}
		for key, f := range n.Fields {
			walk(key, f)
		}
		for _, item := range n.Items {
			walk(key, item)
		}
	}
	for _, tree := range trees {
		if tree != nil {
			walk("", tree)
		}
	}
	delete(found, "")
	return Secrets(slices.Collect(maps.Keys(found))).With(nil)
}

// Secrets returns the user's, the management cluster's, the passwords that the chart made, and what templates have made of any.
func (r *Release) Secrets() Secrets {
	r.secrets.Do(func() {
		own := values.From(map[string]any{"_internal": r.Values["_internal"], "cluster": r.Values["cluster"]}, values.Position{}, false)
		r.secrets.Secrets = SecretsOf(r.Given, own).With(r.derivedSecrets())
		if r.IsWorkload() {
			r.secrets.Secrets = r.secrets.With(r.management.Secrets())
		}
	})
	return r.secrets.Secrets
}

// With returns both sets together.
func (s Secrets) With(more Secrets) Secrets {
	all := slices.Concat(s, more)
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	return slices.Compact(all)
}

// Hide returns text without the secrets.
func (s Secrets) Hide(text string) string {
	for _, secret := range s {
		switch {
		case text != secret && (len(secret) < shortSecret || !strings.Contains(text, secret)):
		case len(secret) < 12 && strings.Trim(strings.ToLower(secret), "abcdefghijklmnopqrstuvwxyz") == "":
			// A plain word inside a longer name is chance, and hiding it there would give it away.
			text = regexp.MustCompile(`\b`+secret+`\b`).ReplaceAllLiteralString(text, values.Hidden)
		default:
			text = strings.ReplaceAll(text, secret, values.Hidden)
		}
	}
	// The chart makes hashes of its own, against which a guess could be tested.
	return redact.Credentials(text)
}

// Mark returns a tree in which all that holds a secret is one.
func (s Secrets) Mark(n *values.Node) *values.Node { return s.mark("", n) }

func (s Secrets) mark(key string, n *values.Node) *values.Node {
	if n == nil {
		return nil
	}
	marked := &values.Node{Kind: n.Kind, Value: n.Value, Text: n.Text, Pos: n.Pos, Spare: n.Spare}
	_, isSwitch := n.Value.(bool)
	marked.Secret = n.Secret || n.Text != "" && (s.Hide(n.Text) != n.Text || !isSwitch && secretName.MatchString(key) || key == "VALUES_B64")
	if n.Fields != nil {
		marked.Fields = make(map[string]*values.Node, len(n.Fields))
	}
	for key, f := range n.Fields {
		marked.Fields[key] = s.mark(key, f)
	}
	for _, item := range n.Items {
		marked.Items = append(marked.Items, s.mark(key, item))
	}
	return marked
}

// Masked returns an object fit to print.
func (s Secrets) Masked(o *unstructured.Unstructured) *unstructured.Unstructured {
	masked := values.From(o.Object, values.Position{}, false).Convert(func(n *values.Node) any {
		if text, ok := n.Value.(string); ok {
			return s.Hide(text)
		}
		return n.Value
	}).(map[string]any)
	for _, section := range []string{"data", "stringData"} {
		for key := range release.Map(masked, section) {
			if o.GetKind() == "Secret" {
				release.Map(masked, section)[key] = values.Hidden
			}
		}
	}
	return &unstructured.Unstructured{Object: masked}
}
