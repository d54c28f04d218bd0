package plan

import (
	"slices"
	"strings"

	"coppice.dev/coppice/internal/values"
)

// shortSecret is the length below which a secret may well occur in other text by chance.
const shortSecret = 8

// hideMoved returns something of the old side without the strings that hold
// what has become a secret since. Those that the new side shows too are kept.
func (p *planner) hideMoved(old, shown any) any {
	if p.secrets == nil {
		p.secrets = []string{}
		p.collectSecrets(p.after.Values, nil)
		for _, applied := range p.before.History {
			p.collectSecrets(applied.Values, p.after.Values)
		}
	}
	public := map[string]bool{}
	mapStrings(shown, func(text string) string {
		public[text] = true
		return text
	})
	return mapStrings(old, func(text string) string {
		if !public[text] && slices.ContainsFunc(p.secrets, func(secret string) bool {
			return strings.TrimSpace(text) == secret || len(secret) >= shortSecret && strings.Contains(text, secret)
		}) {
			return values.Hidden
		}
		return text
	})
}

// collectSecrets gathers the texts of n that are secret, or whose place a secret has in the later values.
func (p *planner) collectSecrets(n, later *values.Node) {
	if n == nil {
		return
	}
	if text, _ := n.Value.(string); strings.TrimSpace(text) != "" && (n.Secret || later.HasSecret()) {
		p.secrets = append(p.secrets, strings.TrimSpace(text))
	}
	for _, item := range n.Items {
		p.collectSecrets(item, later)
	}
	for key, field := range n.Fields {
		if later != nil && later.Kind == values.Map {
			p.collectSecrets(field, later.Fields[key])
		} else {
			p.collectSecrets(field, later)
		}
	}
}

// mapStrings returns a copy of v with each string passed through f.
func mapStrings(v any, f func(string) string) any {
	switch v := v.(type) {
	case string:
		return f(v)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = mapStrings(item, f)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, item := range v {
			fields[key] = mapStrings(item, f)
		}
		return fields
	}
	return v
}
