package deployment

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"coppice.dev/coppice/internal/values"
)

// derivedSecrets returns the words that templates have made of the user's secrets, in whatever
// way. They are those that a rendering with other secrets lacks.
func (r *Release) derivedSecrets() Secrets {
	var paths []values.Path
	r.Given.Leaves(func(path values.Path, leaf *values.Node) {
		if leaf.HasSecret() {
			paths = append(paths, path)
		}
	})
	if r.again == nil || len(paths) == 0 {
		return nil
	}
	own, derived := r.words(), map[string]bool{}
	var try func(paths []values.Path)
	try = func(paths []values.Path) {
		tree := r.Given
		for _, path := range paths {
			tree = tree.With(path, scrambled(tree.At(path...)))
		}
		other, err := r.again(tree)
		if err == nil {
			for _, word := range lacking(other.words(), own) {
				derived[word] = true
			}
		} else if len(paths) > 1 {
			// The chart knows all the choices for one of them, which is then no secret to speak of.
			try(paths[:len(paths)/2])
			try(paths[len(paths)/2:])
		}
	}
	try(paths)
	return slices.Collect(maps.Keys(derived))
}

// lacking returns the words that another rendering does not have. Of a name that only ends differently, as with a hash, it returns that end.
func lacking(other, words map[string]bool) (found []string) {
	stem := func(word string) string { return word[:strings.LastIndex(word, "-")+1] }
	stems := map[string]bool{}
	for word := range other {
		stems[stem(word)] = true
	}
	for word := range words {
		switch end := word[len(stem(word)):]; {
		case other[word]:
		case stems[stem(word)] && len(end) >= shortSecret:
			found = append(found, end)
		default:
			found = append(found, word)
		}
	}
	return found
}

// scrambled returns a value whose secret texts have other letters and digits. A template stays as it is.
func scrambled(n *values.Node) *values.Node {
	other := &values.Node{Kind: n.Kind, Value: n.Value, Text: n.Text, Pos: n.Pos, Secret: n.Secret}
	if text, ok := n.Value.(string); ok && n.Secret && len(text) >= shortSecret && n.Literal() {
		other.Text = strings.Map(nextCharacter, text)
		other.Value = other.Text
	}
	for _, item := range n.Items {
		other.Items = append(other.Items, scrambled(item))
	}
	if n.Fields != nil {
		other.Fields = map[string]*values.Node{}
	}
	for key, field := range n.Fields {
		other.Fields[key] = scrambled(field)
	}
	return other
}

// nextCharacter keeps a character's class, so that what is hexadecimal or base64 stays so.
func nextCharacter(c rune) rune {
	for _, class := range []string{"09", "af", "gz", "AF", "GZ"} {
		if first, last := rune(class[0]), rune(class[1]); first <= c && c <= last {
			return first + (c-first+1)%(last-first+1)
		}
	}
	return c
}

// words returns those of the release's values and objects that are long enough to be searched for.
func (r *Release) words() map[string]bool {
	words := map[string]bool{}
	var walk func(v any)
	walk = func(v any) {
		switch v := v.(type) {
		case string:
			for word := range strings.FieldsFuncSeq(v, func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(`"',{}[]`, c) }) {
				if len(word) >= shortSecret {
					words[word] = true
				}
			}
		case []any:
			for _, item := range v {
				walk(item)
			}
		case map[string]any:
			for _, field := range v {
				walk(field)
			}
		}
	}
	walk(r.Values)
	for _, o := range r.Objects {
		walk(o.Object)
	}
	return words
}

// HideHash returns a name without its last part, if that is made of a secret.
func (s Secrets) HideHash(name string) string {
	stem := name[:strings.LastIndex(name, "-")+1]
	if end := name[len(stem):]; stem != "" && strings.Trim(end, "0123456789abcdef") == "" && slices.Contains(s, end) {
		return stem + values.Hidden
	}
	return name
}
