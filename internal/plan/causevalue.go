package plan

import (
	"slices"

	"coppice.dev/coppice/internal/values"
)

// collections are the maps whose entries the user names. Adding or removing an entry is one edit, however many keys it has.
var collections = []string{
	"os_images", imageLock, "sylva_diskimagebuilder_images", "os_images_oci_registries", "additional_files", "audit_policies", "baremetal_hosts",
	"machine_deployments", "node_classes", "hosts_config", "networks", "network_interfaces", "vlans",
}

// imageLock is the value that holds the image lock.
const imageLock = "_os_images_lock"

// blamed is an edit, and the fields that it reaches.
type blamed struct {
	values.Change
	fields []string
}

// asEdits joins the leaves that the user wrote or removed in one go.
func (e experiment) asEdits(leaves []blamed) (edits []blamed) {
	for _, leaf := range leaves {
		entry := e.entryOf(leaf.Path)
		last := len(edits) - 1
		if entry == nil || last < 0 || !slices.Equal(e.entryOf(edits[last].Path), entry) {
			edits = append(edits, leaf)
			continue
		}
		edits[last].Change = values.Change{Path: entry, Before: e.from.At(entry...), After: e.after.Values.At(entry...)}
		edits[last].fields = slices.Compact(slices.Sorted(slices.Values(slices.Concat(edits[last].fields, leaf.fields))))
	}
	// An image enters or leaves the lock because of the edit that names it.
	own := slices.DeleteFunc(slices.Clone(edits), func(b blamed) bool {
		entry := e.entryOf(b.Path)
		return len(entry) > 1 && entry[len(entry)-2] == imageLock
	})
	if len(own) > 0 {
		return own
	}
	return edits
}

// entryOf returns the entry of a collection that holds a value and that only one side has, or nil.
func (e experiment) entryOf(path values.Path) values.Path {
	for i := 1; i < len(path); i++ {
		entry := path[:i+1]
		if slices.Contains(collections, path[i-1]) && e.from.At(entry...).Absent() != e.after.Values.At(entry...).Absent() {
			return entry
		}
	}
	return nil
}

// causeOf describes an edit by what its values come to.
func (e experiment) causeOf(b blamed) Cause {
	after := e.after.resolved(e.after.Values, b.Path).Masked()
	before := e.hideMoved(e.after.resolved(e.from, b.Path).Masked(), after)
	return Cause{Value: asWritten(b.Path), Before: before, After: after, Source: b.Where().String(), Fields: b.fields}
}

// resolved returns a value of a tree with its templates evaluated. One that cannot be evaluated stays as written.
func (a *After) resolved(tree *values.Node, path values.Path) *values.Node {
	written := tree.At(path...)
	if a.Resolve == nil || !isComputed(tree, path) {
		return written
	}
	if n := a.Resolve(tree, path); n == nil || !n.Broken {
		return n
	}
	return written
}

// isComputed reports whether a value holds a template, or is part of what one gives.
func isComputed(n *values.Node, path values.Path) bool {
	for _, key := range path {
		if n == nil || n.Kind != values.Map {
			break
		}
		n = n.At(key)
	}
	return n != nil && !n.Literal()
}
