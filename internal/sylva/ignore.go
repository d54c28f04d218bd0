package sylva

import (
	"slices"

	"coppice.dev/coppice/internal/values"
)

// Ignore warns that a value of Sylva's has no effect. A key inside it that
// Sylva does not know either is still a mistake.
func Ignore(path values.Path, n *values.Node, problems *values.Problems) {
	problems.Add(&values.Problem{
		Pos: n.Pos, Path: path, Code: values.Ignored, Warning: true,
		Message: path.String() + " is ignored: Sylva has it, but nothing here uses it, so what is in it is not checked",
	})
	checkKeys(path, n, problems)
}

func checkKeys(path values.Path, n *values.Node, problems *values.Problems) {
	known := Keys(path...)
	for _, key := range n.Keys() {
		if known != nil && !slices.Contains(known, key) {
			problems.RejectAt(path.Child(key), n.Fields[key], values.Suggest(key, known), "unknown key %s", path.Child(key))
		} else if Knows(path.Child(key)...) {
			checkKeys(path.Child(key), n.Fields[key], problems)
		}
	}
}
