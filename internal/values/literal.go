package values

import "strings"

// RawKey is Sylva's way to write text that is no template: {(raw): "{{ x }}"}.
const RawKey = "(raw)"

// PlainKeys reports whether a map is known to have no key that is a template or RawKey.
func (n *Node) PlainKeys() bool { return n.plainKeys }

// Literal reports whether a value is known to hold nothing to evaluate. Most
// of a tree is, and a fleet's clusters share it, so knowing saves most of the work.
func (n *Node) Literal() bool {
	return n.literal || n.Kind == Null || n.Kind == Scalar && !strings.Contains(n.Text, "{{")
}

// survey notes what a finished map or list holds, and returns it.
func (n *Node) survey() *Node {
	n.plainKeys, n.literal = true, true
	for key, f := range n.Fields {
		n.plainKeys = n.plainKeys && key != RawKey && !strings.Contains(key, "{{")
		n.literal = n.literal && n.plainKeys && f.Literal()
	}
	for _, item := range n.Items {
		n.literal = n.literal && item.Literal()
	}
	return n
}
