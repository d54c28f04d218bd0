// Package values is layered YAML that remembers where each value was written
// and whether it is a secret.
package values

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"coppice.dev/coppice/internal/redact"
)

// Kind is the shape of a Node.
type Kind uint8

// The shapes of a Node.
const (
	// Null is a key that a layer removed. It stays in the tree so that an error
	// can say where that happened, and reads as absent.
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is a value. Nodes are never modified once built, so trees share them.
// A nil Node is an absent value, and its methods work.
type Node struct {
	Kind Kind
	// Secret is set on a scalar that may only end up in a Secret.
	Secret bool
	// Broken is set on a Null that stands for a value that could not be computed.
	Broken bool
	// Spare is set on a Null that was written and has found no key to remove yet.
	// Among a chart's values it is passed on, to remove the chart's own default.
	Spare bool
	// plainKeys and literal are set where survey has found them true. Unset, they say nothing.
	plainKeys, literal bool
	// credential is set on a secret whose key names a password or the like, so that it is text whatever it looks like.
	credential bool
	// Value is a scalar's string, bool, int64 or float64.
	Value any
	// Text is a scalar as it was written: "1.30" where Value is 1.3.
	Text   string
	Items  []*Node
	Fields map[string]*Node
	// Pos is where the value's key is, or the value itself in a list.
	Pos Position
}

// Absent reports whether there is no value.
func (n *Node) Absent() bool { return n == nil || n.Kind == Null }

// At returns the value below n, or nil.
func (n *Node) At(keys ...string) *Node {
	for _, key := range keys {
		if n == nil {
			return nil
		}
		if n.Kind != List {
			n = n.Fields[key]
			continue
		}
		i, err := strconv.Atoi(strings.Trim(key, "[]"))
		if err != nil || i < 0 || i >= len(n.Items) {
			return nil
		}
		n = n.Items[i]
	}
	return n
}

// Where returns the position of the value below n, or of its nearest ancestor.
func (n *Node) Where(keys ...string) Position {
	for i := len(keys); i >= 0; i-- {
		if found := n.At(keys[:i]...); found != nil {
			return found.Pos
		}
	}
	return Position{}
}

// Keys returns the keys of a map that have a value, sorted.
func (n *Node) Keys() []string {
	if n == nil {
		return nil
	}
	return slices.DeleteFunc(n.AllKeys(), func(k string) bool { return n.Fields[k].Absent() })
}

// AllKeys returns the keys of a map, the removed ones too, sorted.
func (n *Node) AllKeys() []string {
	if n == nil {
		return nil
	}
	keys := slices.AppendSeq(make([]string, 0, len(n.Fields)), maps.Keys(n.Fields))
	slices.Sort(keys)
	return keys
}

// AsText returns a scalar as it was written, and "" for anything else.
func (n *Node) AsText() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// HasSecret reports whether n or anything in it is a secret.
func (n *Node) HasSecret() bool {
	if n == nil {
		return false
	}
	for _, f := range n.Fields {
		if f.HasSecret() {
			return true
		}
	}
	return n.Secret || slices.ContainsFunc(n.Items, (*Node).HasSecret)
}

// Hidden stands for a secret in anything that is printed.
const Hidden = redact.Hidden

// Plain returns a fresh copy of the value as maps, slices and scalars, without removed keys.
func (n *Node) Plain() any { return n.Convert(func(s *Node) any { return s.Value }) }

// Masked is Plain with each secret hidden.
func (n *Node) Masked() any {
	return n.Convert(func(s *Node) any {
		if s.Secret {
			return Hidden
		}
		if _, isWhole := s.Value.(int64); isWhole && s.respelled() {
			// 0644 must not be shown as 420.
			return s.Text
		}
		return s.Exact()
	})
}

// Exact returns a scalar's value, but a decimal number with the digits that
// were written, since 1.30 may well be a version.
func (n *Node) Exact() any {
	if f, ok := n.Value.(float64); ok && fmt.Sprint(f) != n.Text && json.Valid([]byte(n.Text)) {
		return json.Number(n.Text)
	}
	return n.Value
}

// Convert is Plain with each scalar passed through a function.
func (n *Node) Convert(scalar func(*Node) any) any { return n.convert(scalar, false) }

// AsFile returns a map as Helm reads it from a file: with its nulls, and every number a float64.
func (n *Node) AsFile() map[string]any {
	fields, _ := n.asFile().(map[string]any)
	return fields
}

func (n *Node) asFile() any {
	switch {
	case n.Absent():
		return nil
	case n.Kind == List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.asFile()
		}
		return items
	case n.Kind == Map:
		fields := make(map[string]any, len(n.Fields))
		for key, f := range n.Fields {
			fields[key] = f.asFile()
		}
		return fields
	}
	if i, ok := n.Value.(int64); ok {
		return float64(i)
	}
	if text, ok := n.Value.(string); ok && !utf8.ValidString(text) {
		// Helm takes !!binary through JSON, which replaces each byte that is not text.
		return string([]rune(text))
	}
	return n.Value
}

// ForHelm is Plain with the spare nulls kept, and with a secret such as 012345 as it was written.
func (n *Node) ForHelm() any {
	return n.convert(func(s *Node) any {
		if s.secretText() {
			return s.Text
		}
		return s.Value
	}, true)
}

func (n *Node) convert(scalar func(*Node) any, spare bool) any {
	switch {
	case n.Absent():
		return nil
	case n.Kind == List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.convert(scalar, spare)
		}
		return items
	case n.Kind == Map:
		fields := make(map[string]any, len(n.Fields))
		for key, f := range n.Fields {
			if !f.Absent() || spare && f.Spare {
				fields[key] = f.convert(scalar, spare)
			}
		}
		return fields
	}
	return scalar(n)
}

// From builds a tree from maps, slices and scalars, all of it at one position.
func From(v any, pos Position, secret bool) *Node {
	n := &Node{Pos: pos}
	switch v := v.(type) {
	case nil:
		n.Spare = true
	case map[string]any:
		n.Kind, n.Fields = Map, make(map[string]*Node, len(v))
		for key, f := range v {
			n.Fields[key] = From(f, pos, secret)
		}
		n.markCredentials()
	case *Node:
		return newScalar(v.Value, v.Text, pos, secret || v.Secret)
	case []any:
		n.Kind = List
		for _, item := range v {
			n.Items = append(n.Items, From(item, pos, secret))
		}
	case json.Number:
		if i, err := v.Int64(); err == nil {
			return newScalar(i, v.String(), pos, secret)
		}
		if f, err := v.Float64(); err == nil {
			return newScalar(f, v.String(), pos, secret)
		}
		return newScalar(v.String(), v.String(), pos, secret)
	case int:
		return newScalar(int64(v), strconv.Itoa(v), pos, secret)
	default:
		return newScalar(v, fmt.Sprint(v), pos, secret)
	}
	return n
}

func newScalar(value any, text string, pos Position, secret bool) *Node {
	// An empty value tells nothing, and examples leave many in secrets.yaml.
	secret = text != "" && (secret || redact.HasCredential(text))
	return &Node{Kind: Scalar, Value: value, Text: text, Pos: pos, Secret: secret}
}

// Describe names the value's type for an error message.
func (n *Node) Describe() string {
	switch {
	case n.Absent():
		return "nothing"
	case n.Kind == List:
		return "a list"
	case n.Kind == Map:
		return "a map"
	case n.Secret:
		return Hidden
	}
	if _, ok := n.Value.(string); ok && n.Pos.Source != nil && n.Pos.Source.Private {
		return "a text" // a slip may have put a password anywhere
	} else if ok {
		return strconv.Quote(redact.Addresses(n.Text))
	}
	return n.Text
}
