package values

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v2"
)

// Written is a number or a switch that does not print as it was written: 0644, 0x1F or no.
// A template prints the text, and computes with the value.
type Written string

// Typed returns the bool, int64 or float64 that YAML reads.
func (w Written) Typed() any {
	var v any
	_ = yaml.Unmarshal([]byte(w), &v) // it was read as YAML once
	if i, ok := v.(int); ok {
		return int64(i)
	}
	return v
}

// MarshalJSON writes the value, since whoever reads it wants the type.
func (w Written) MarshalJSON() ([]byte, error) { return json.Marshal(w.Typed()) }

// Format prints the text, but the value for a verb such as %d.
func (w Written) Format(f fmt.State, verb rune) {
	if strings.ContainsRune("vsq", verb) {
		fmt.Fprintf(f, fmt.FormatString(f, verb), string(w))
		return
	}
	fmt.Fprintf(f, fmt.FormatString(f, verb), w.Typed())
}

// respelled reports whether a scalar's value prints otherwise than it was written.
func (n *Node) respelled() bool {
	_, isText := n.Value.(string)
	return n.Kind == Scalar && !isText && fmt.Sprint(n.Value) != n.Text
}

// secretText reports whether a scalar is a secret that only looks like a number or a switch.
func (n *Node) secretText() bool {
	_, isSwitch := n.Value.(bool)
	return n.Secret && (!isSwitch || n.credential) && n.respelled()
}

// ForTemplate returns a scalar as a template reads it, without the loss of its text.
func (n *Node) ForTemplate() any {
	if n.secretText() {
		return n.Text
	}
	exact := n.Exact()
	if _, hasDigits := exact.(json.Number); !hasDigits && n.respelled() {
		return Written(n.Text)
	}
	return exact
}

// KeepWritten gives a tree that was just built from v's JSON the texts that JSON has lost.
func (n *Node) KeepWritten(v any) {
	if n == nil {
		return
	}
	switch v := v.(type) {
	case Written:
		n.Text = string(v)
	case []any:
		for i := range min(len(v), len(n.Items)) {
			n.Items[i].KeepWritten(v[i])
		}
	case map[string]any:
		for key, f := range v {
			n.Fields[key].KeepWritten(f)
		}
	}
}

// yamlSwitch reads the words that are booleans in YAML 1.1, which Helm reads, and not in 1.2.
func yamlSwitch(word string) (value, ok bool) {
	switch word {
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
		return true, true
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
		return false, true
	}
	return false, false
}
