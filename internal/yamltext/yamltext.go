// Package yamltext writes YAML as Kubernetes' library does, but always gives the
// same text for the same value.
//
// The library's order of keys can run in a circle (ens1f0, ens2, ens10, ens1f0),
// and its text then changes from run to run. In a machine's file, that would
// replace the machine.
package yamltext

import (
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v2"
)

// Marshal writes what JSON can hold of v.
func Marshal(v any) ([]byte, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("cannot be written as YAML: %w", err)
	}
	// Read as YAML, a whole number stays one.
	var plain any
	if err := yaml.Unmarshal(text, &plain); err != nil {
		return nil, err
	}
	return yaml.Marshal(inOrder(plain))
}

func inOrder(v any) any {
	switch v := v.(type) {
	case map[any]any:
		keys := make([]string, 0, len(v))
		for key := range v {
			keys = append(keys, fmt.Sprint(key)) // JSON's keys are strings
		}
		SortKeys(keys)
		fields := make(yaml.MapSlice, len(keys))
		for i, key := range keys {
			fields[i] = yaml.MapItem{Key: key, Value: inOrder(v[key])}
		}
		return fields
	case []any:
		for i, item := range v {
			v[i] = inOrder(item)
		}
	}
	return v
}
