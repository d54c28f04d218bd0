package plan

import (
	"reflect"

	"coppice.dev/coppice/internal/values"
)

// SecretChange is a secret among a cluster's values that is not what was applied last.
type SecretChange struct {
	Value  string `json:"value"`
	Action Action `json:"action"`
	// Source is the file and line, as for a Cause.
	Source string `json:"source"`
}

// SecretChanges returns the secrets that the user's files change, whether or not they reach an object: an apply stores them.
func SecretChanges(history []Applied, next *values.Node) (changes []SecretChange) {
	if len(history) == 0 {
		return nil
	}
	for _, c := range values.Diff(history[len(history)-1].Values, next) {
		// One that has only moved to another file is the same.
		moved := reflect.DeepEqual(c.Before.Convert(asText), c.After.Convert(asText))
		if moved || c.Where().BuiltIn() || !c.Before.HasSecret() && !c.After.HasSecret() {
			continue
		}
		change := SecretChange{Value: asWritten(c.Path), Action: Update, Source: c.Where().String()}
		if c.Before.Absent() {
			change.Action = Create
		} else if c.After.Absent() {
			change.Action = Delete
		}
		changes = append(changes, change)
	}
	return changes
}

func asText(n *values.Node) any { return n.Text }
