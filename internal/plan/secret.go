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
		p.after.Values.Convert(func(n *values.Node) any {
			if text, _ := n.Value.(string); n.Secret && strings.TrimSpace(text) != "" {
				p.secrets = append(p.secrets, strings.TrimSpace(text))
			}
			return nil
		})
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
