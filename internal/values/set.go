package values

import (
	"regexp"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"

	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/redact"
)

var listIndex = regexp.MustCompile(`\[\d+\][=.]`)

// ParseSet reads KEY=VALUE pairs with the syntax and typing of Helm's --set.
// An index such as servers[1] edits the list that the layers below give.
func ParseSet(source Source, expression string, below *Node, problems *Problems) *Node {
	pos := Position{Source: &source}
	key, _, _ := strings.Cut(expression, "=")
	if err := limit.Set(expression); err != nil {
		problems.Errorf(pos, "An index counts from 0, and makes the list that long.", "cannot read the setting of %s: %v", redact.Addresses(key), err)
		return nil
	}
	written, err := strvals.Parse(expression)
	if err != nil {
		// Helm's message may quote any part of the value, which may be a password.
		problems.Errorf(pos, `Write KEY=VALUE. A list is {a,b}; a comma in a value or a dot in a key needs a backslash.`,
			"cannot read the setting of %s", redact.Addresses(key))
		return nil
	}
	layer := From(written, pos, source.Secret)
	if !listIndex.MatchString(expression) {
		return layer
	}
	edited, _ := below.Convert(func(scalar *Node) any { return scalar }).(map[string]any)
	if edited == nil || strvals.ParseInto(expression, edited) != nil {
		return layer
	}
	layer.Leaves(func(path Path, leaf *Node) {
		if leaf.Kind == List {
			list := From(edited, pos, source.Secret || below.At(path...).HasSecret()).At(path...)
			layer = layer.With(path, list)
		}
	})
	return layer
}

// Leaves visits every value that is not a map with keys, in the order of their paths.
func (n *Node) Leaves(visit func(Path, *Node)) { n.leaves(nil, visit) }

func (n *Node) leaves(path Path, visit func(Path, *Node)) {
	if n == nil {
		return
	}
	if len(n.Fields) == 0 && len(path) > 0 {
		visit(path, n)
	}
	for _, key := range n.AllKeys() {
		n.Fields[key].leaves(path.Child(key), visit)
	}
}
