package values

import (
	"slices"
)

// Change is one leaf that differs between two trees. A list is a leaf.
type Change struct {
	Path Path
	// Before and After are absent where the value is.
	Before, After *Node
}

// Diff returns the leaves that differ, in the order of their paths. Comments,
// lines and the order of keys are no difference; becoming a secret is one.
func Diff(before, after *Node) []Change {
	var changes []Change
	diff(nil, before, after, &changes)
	return changes
}

func diff(path Path, before, after *Node, changes *[]Change) {
	if before == after || before.Absent() && after.Absent() {
		return
	}
	keys := slices.Concat(before.Keys(), after.Keys())
	bothMaps := !before.Absent() && !after.Absent() && before.Kind == Map && after.Kind == Map
	if !bothMaps && (len(keys) == 0 || !after.Absent() && len(after.Keys()) == 0) {
		if !equal(before, after) {
			*changes = append(*changes, Change{path, before, after})
		}
		return
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		next := after.At(key)
		if after.Absent() {
			// The line that removed the whole map removed this key too.
			next = after
		}
		diff(path.Child(key), before.field(key), next, changes)
	}
}

func (n *Node) field(key string) *Node {
	if n == nil {
		return nil
	}
	return n.Fields[key]
}

func equal(a, b *Node) bool {
	if a.Absent() || b.Absent() {
		return a.Absent() && b.Absent()
	}
	return a.Kind == b.Kind && a.Text == b.Text && a.Value == b.Value && a.Secret == b.Secret &&
		slices.EqualFunc(a.Items, b.Items, equal) && slices.Equal(a.Keys(), b.Keys()) &&
		!slices.ContainsFunc(a.Keys(), func(key string) bool { return !equal(a.Fields[key], b.Fields[key]) })
}

// Where returns the line to blame: the one that sets the new value, or else
// the one that set the old.
func (c Change) Where() Position {
	if at := c.After.Where(); !at.BuiltIn() || c.Before == nil {
		return at
	}
	return c.Before.Pos
}

// Patch returns before with some of the changes that lead to after.
func Patch(before, after *Node, changes []Change) *Node {
	for _, c := range changes {
		if !c.After.Absent() {
			before = before.With(c.Path, c.After)
			continue
		}
		before = before.With(c.Path, after.At(c.Path...))
		// A map goes with its last key, unless it is meant to stay.
		for parent := c.Path[:len(c.Path)-1]; len(parent) > 0; parent = parent[:len(parent)-1] {
			if len(before.At(parent...).Keys()) == 0 && after.At(parent...).Absent() {
				before = before.With(parent, nil)
			}
		}
	}
	return before
}
