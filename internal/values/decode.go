package values

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"coppice.dev/coppice/internal/redact"
)

// Text is a string that may be a secret. A field has this type only if its
// owner can route it to a Secret: decoding a secret into any other is an error.
type Text struct {
	Value  string
	Secret bool
}

// Decoder fills typed structs from a tree, by their json tags, and reports
// every mistake. A field of type *Node takes any value as it is.
type Decoder struct {
	Problems *Problems
	// Unknown, if set, sees each key that has no field. It returns true if it
	// has dealt with the key, or else other names to suggest.
	Unknown func(path Path, n *Node) (handled bool, others []string)
}

var (
	nodeType = reflect.TypeFor[*Node]()
	textType = reflect.TypeFor[Text]()
)

// Decode fills the value that target points to. An absent value leaves it as it is.
func (d Decoder) Decode(path Path, n *Node, target any) {
	d.decode(path, n, reflect.ValueOf(target).Elem())
}

func (d Decoder) decode(path Path, n *Node, v reflect.Value) {
	if n.Absent() {
		return
	}
	if v.Type() == nodeType {
		v.Set(reflect.ValueOf(n))
		return
	}
	if v.Type() == textType {
		if d.expect(path, n, Scalar, "text") {
			v.Set(reflect.ValueOf(Text{Value: n.Text, Secret: n.Secret}))
		}
		return
	}
	if custom, ok := v.Addr().Interface().(json.Unmarshaler); ok {
		d.custom(path, n, custom)
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(path, n, v.Elem())
	case reflect.Struct:
		d.structure(path, n, v)
	case reflect.Map:
		if !d.expect(path, n, Map, "a map") {
			return
		}
		v.Set(reflect.MakeMapWithSize(v.Type(), len(n.Fields)))
		for _, key := range n.Keys() {
			item := reflect.New(v.Type().Elem()).Elem()
			d.decode(path.Child(key), n.Fields[key], item)
			v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), item)
		}
	case reflect.Slice:
		if !d.expect(path, n, List, "a list") {
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), len(n.Items), len(n.Items)))
		for i, item := range n.Items {
			if item.Absent() {
				d.Problems.Reject(item, "Fill it in, or remove the dash.", "%s is blank", path.Index(i))
			}
			d.decode(path.Index(i), item, v.Index(i))
		}
	default:
		d.scalar(path, n, v)
	}
}

func (d Decoder) structure(path Path, n *Node, v reflect.Value) {
	if !d.expect(path, n, Map, "a map") {
		return
	}
	fields := Fields(v.Type())
	for _, key := range n.AllKeys() {
		value := n.Fields[key]
		if f, ok := fields[key]; ok {
			d.decode(path.Child(key), value, v.FieldByIndex(f.Index))
			continue
		}
		if d.Problems.full() {
			continue
		}
		var others []string
		if d.Unknown != nil {
			var handled bool
			if handled, others = d.Unknown(path.Child(key), value); handled {
				continue
			}
		}
		known := slices.AppendSeq(slices.Clone(others), maps.Keys(fields))
		d.Problems.Reject(value, Suggest(key, known), "unknown key %s", redact.Addresses(path.Child(key).String()))
	}
}

func (d Decoder) scalar(path Path, n *Node, v reflect.Value) {
	want := "text"
	if v.Kind() == reflect.Bool {
		want = "true or false"
	} else if v.CanInt() {
		want = "a whole number"
	}
	if !d.expect(path, n, Scalar, want) || !d.Public(path, n) {
		return
	}
	switch {
	case v.Kind() == reflect.String && !utf8.ValidString(n.Text):
		d.Problems.Reject(n, "Only the content of a file or of a Secret may be binary.", "%s has bytes that are not text", path)
		return
	case v.Kind() == reflect.String:
		v.SetString(n.Text)
		return
	case v.Kind() == reflect.Bool:
		if b, ok := AsBool(n.Value); ok {
			v.SetBool(b)
			return
		}
	case v.CanInt():
		// A template gives text, so "3" will do.
		if i, err := strconv.ParseInt(strings.TrimSpace(fmt.Sprint(n.Value)), 10, v.Type().Bits()); err == nil {
			v.SetInt(i)
			return
		}
	}
	d.mismatch(path, n, want)
}

// AsBool reads a boolean, or the text that a template gives for one.
func AsBool(v any) (value, ok bool) {
	if written, isWritten := v.(Written); isWritten {
		v = written.Typed()
	}
	if text, isText := v.(string); isText {
		text = strings.TrimSpace(text)
		if value, ok := yamlSwitch(text); ok {
			return value, true
		}
		text = strings.ToLower(text)
		return text == "true", text == "true" || text == "false" || text == ""
	}
	value, ok = v.(bool)
	return value, ok
}

func (d Decoder) custom(path Path, n *Node, target json.Unmarshaler) {
	if !d.Public(path, n) {
		return
	}
	content, err := json.Marshal(n.Plain())
	if err == nil {
		err = target.UnmarshalJSON(content)
	}
	if err != nil {
		hint := "Correct its value."
		if strings.HasSuffix(reflect.TypeOf(target).String(), "Duration") {
			hint = "Write a duration such as 90s, 10m or 1h."
		}
		d.Problems.Reject(n, hint, "%s cannot be %s", path, n.Describe())
	}
}

// Public reports whether n holds no secret, and records an error for each one that it holds.
func (d Decoder) Public(path Path, n *Node) bool {
	if !n.HasSecret() {
		return true
	}
	if n.Secret {
		d.Problems.Reject(n,
			"Values from secrets.yaml, passwords, their hashes, private keys, tokens and what is computed from them may only go to a Secret, or to a node in additional_files. "+
				`If this is not a secret, set it in values.yaml, as {(raw): "…"} if its key has the name of one.`,
			"%s is a secret, and would be written where it can be read", path)
	}
	for _, key := range n.Keys() {
		d.Public(path.Child(key), n.Fields[key])
	}
	for i, item := range n.Items {
		d.Public(path.Index(i), item)
	}
	return false
}

func (d Decoder) expect(path Path, n *Node, kind Kind, want string) bool {
	if n.Kind != kind {
		d.mismatch(path, n, want)
	}
	return n.Kind == kind
}

func (d Decoder) mismatch(path Path, n *Node, want string) {
	hint := "Give it " + want + "."
	switch {
	case want == "a list":
		hint = "Write a list as [a, b], or one item to a line after a dash."
	case want == "a map":
		hint = "Write its keys on the lines below it, indented."
	case want == "text" && n.Kind == Map:
		hint = "Quote text that holds `: `."
	}
	d.Problems.Reject(n, hint, "%s must be %s, not %s", path, want, n.Describe())
}

// fieldCache maps a struct type to its Fields.
var fieldCache sync.Map

// Fields returns the fields of a struct type by key, with those of embedded structs.
func Fields(t reflect.Type) map[string]reflect.StructField {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	for f := range t.Fields() {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous && key == "" {
			for innerKey, inner := range Fields(f.Type) {
				if _, shadowed := fields[innerKey]; !shadowed {
					inner.Index = slices.Concat(f.Index, inner.Index)
					fields[innerKey] = inner
				}
			}
		} else if key != "" && key != "-" {
			fields[key] = f
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
