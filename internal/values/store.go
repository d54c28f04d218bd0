package values

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"
)

// Stored is a tree as JSON, with its secrets in the clear and its lines. It is
// part of a stored format: fields may be added, and never changed.
type Stored struct {
	// Type is null, text, bool, int, float, list or map.
	Type   string             `json:"type"`
	Text   string             `json:"text,omitempty"`
	Value  string             `json:"value,omitempty"`
	Secret bool               `json:"secret,omitempty"`
	Items  []*Stored          `json:"items,omitempty"`
	Fields map[string]*Stored `json:"fields,omitempty"`
	// Binary takes the place of Text if that is not UTF-8.
	Binary []byte `json:"binary,omitempty"`
	// File is empty for a built-in default.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Store converts a tree for storage.
func Store(n *Node) *Stored {
	s := &Stored{Type: [...]string{Null: "null", Scalar: "text", List: "list", Map: "map"}[n.Kind], Text: n.Text, Secret: n.Secret}
	if !n.Pos.BuiltIn() {
		s.File, s.Line = n.Pos.Source.Name, n.Pos.Line
	}
	if !utf8.ValidString(n.Text) {
		s.Text, s.Binary = "", []byte(n.Text)
	}
	switch v := n.Value.(type) {
	case bool:
		s.Type, s.Value = "bool", strconv.FormatBool(v)
	case int64:
		s.Type, s.Value = "int", strconv.FormatInt(v, 10)
	case float64:
		s.Type, s.Value = "float", strconv.FormatFloat(v, 'g', -1, 64)
	}
	for _, item := range n.Items {
		s.Items = append(s.Items, Store(item))
	}
	if len(n.Fields) > 0 {
		s.Fields = make(map[string]*Stored, len(n.Fields))
		for key, f := range n.Fields {
			s.Fields[key] = Store(f)
		}
	}
	return s
}

// Tree converts back.
func (s *Stored) Tree() (*Node, error) {
	if s == nil {
		return nil, errors.New("a value is missing")
	}
	// What is a credential is judged again, since the coppice that stored it may have known fewer.
	n := newScalar(nil, s.Text+string(s.Binary), Position{Source: &Source{Name: s.File}, Line: s.Line}, s.Secret)
	if s.File == "" {
		n.Pos.Source = &Source{Name: "catalog", BuiltIn: true}
	}
	var err error
	switch s.Type {
	case "null":
		n.Kind = Null
	case "text":
		n.Value = n.Text
	case "bool":
		n.Value = s.Value == "true"
	case "int":
		n.Value, err = json.Number(s.Value).Int64()
	case "float":
		n.Value, err = json.Number(s.Value).Float64()
	case "list":
		n.Kind, n.Items = List, make([]*Node, len(s.Items))
		for i := 0; i < len(s.Items) && err == nil; i++ {
			n.Items[i], err = s.Items[i].Tree()
		}
		return n, err
	case "map":
		n.Kind, n.Fields = Map, make(map[string]*Node, len(s.Fields))
		for key, f := range s.Fields {
			if n.Fields[key], err = f.Tree(); err != nil {
				return nil, err
			}
		}
		n.markCredentials()
	default:
		return nil, fmt.Errorf("a value has the unknown type %q", s.Type)
	}
	if err != nil {
		// strconv's message would quote the value.
		return nil, fmt.Errorf("a value is no %s", s.Type)
	}
	return n, nil
}
