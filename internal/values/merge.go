package values

import (
	"maps"
	"slices"
)

// Merge lays trees over one another, lowest first. Maps merge, anything else
// replaces, and null removes a key.
func Merge(layers ...*Node) *Node { return fold(layers, false) }

// MergeAppend is Merge, except that a list is added to the one below it.
func MergeAppend(layers ...*Node) *Node { return fold(layers, true) }

func fold(layers []*Node, appendLists bool) *Node {
	var result *Node
	for _, layer := range layers {
		result = merge(result, layer, appendLists)
	}
	return result
}

func merge(low, high *Node, appendLists bool) *Node {
	switch {
	case high == nil:
		return low
	case high.Spare && !low.Absent():
		return &Node{Pos: high.Pos}
	case low == nil || low.Kind != high.Kind:
		return high
	case high.Kind == List && appendLists:
		return &Node{Kind: List, Pos: high.Pos, Items: slices.Concat(low.Items, high.Items)}
	case high.Kind != Map:
		return high
	}
	n := &Node{Kind: Map, Pos: high.Pos, Fields: make(map[string]*Node, len(low.Fields)+len(high.Fields))}
	maps.Copy(n.Fields, low.Fields)
	for key, value := range high.Fields {
		n.Fields[key] = merge(low.Fields[key], value, appendLists)
	}
	return n.survey()
}

// With returns n with the value at a path of map keys replaced. A nil value takes the key out.
func (n *Node) With(path Path, value *Node) *Node {
	if len(path) == 0 {
		return value
	}
	isMap := n != nil && n.Kind == Map
	if value == nil && (!isMap || n.At(path...) == nil) {
		return n
	}
	result := &Node{Kind: Map, Fields: map[string]*Node{}}
	if isMap {
		result.Pos = n.Pos
		maps.Copy(result.Fields, n.Fields)
	} else {
		result.Pos = value.Pos
	}
	if child := result.Fields[path[0]].With(path[1:], value); child != nil {
		result.Fields[path[0]] = child
	} else {
		delete(result.Fields, path[0])
	}
	return result
}

// Pick returns the map n with only the given keys.
func (n *Node) Pick(keys ...string) *Node {
	result := &Node{Kind: Map, Pos: n.Where(), Fields: map[string]*Node{}}
	for _, key := range keys {
		if f := n.At(key); f != nil {
			result.Fields[key] = f
		}
	}
	return result
}

// SplitSecrets divides a map into the part without secrets and the part with
// them. A list goes whole, since lists do not merge. The second may be nil.
func (n *Node) SplitSecrets() (public, secret *Node) {
	if !n.HasSecret() {
		return n, nil
	}
	if n.Kind != Map {
		return nil, n
	}
	public, secret = n.Pick(), n.Pick()
	for key, f := range n.Fields {
		p, s := f.SplitSecrets()
		if p != nil {
			public.Fields[key] = p
		}
		if s != nil {
			secret.Fields[key] = s
		}
	}
	return public, secret
}
