package valueschema

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/xeipuuv/gojsonschema"
)

// Where Helm 3's library can use a schema, both accept the same values.
func FuzzCheck(f *testing.F) {
	f.Add(`{"properties": {"a": {"type": ["integer", "null"], "minimum": 2}}, "required": ["a"], "additionalProperties": false}`, `{"a": 3}`)
	f.Add(`{"additionalProperties": {"oneOf": [{"pattern": "^a", "maxLength": 3}, {"items": {"enum": [1]}, "uniqueItems": true}]}}`, `{"a": "b", "c": [1, 1]}`)
	f.Add(`{"$ref": "#/definitions/a", "definitions": {"a": {"not": {"const": {}}}}}`, `{}`)
	f.Fuzz(func(t *testing.T, text, given string) {
		var values map[string]any
		schema, err := Parse([]byte(text))
		if err != nil || json.Unmarshal([]byte(given), &values) != nil || values == nil {
			return
		}
		found, err := schema.Check(values)
		// The library would fetch what a reference names, and never ends on a circle of them.
		plain, _ := json.Marshal(schema.root)
		if err != nil || strings.Contains(string(plain), "$") || strings.Contains(string(plain), `"id"`) {
			return
		}
		want, err := gojsonschema.Validate(gojsonschema.NewBytesLoader(plain), gojsonschema.NewGoLoader(values))
		if err == nil && want.Valid() != (len(found) == 0) {
			t.Errorf("%s with %s gives %v, and Helm %v", text, given, found, want.Errors())
		}
	})
}
