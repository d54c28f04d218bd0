package codec

import (
	"encoding/json"
	"math"
	"strconv"
)

// ToJSON is Helm's toJson, which gives nothing for what JSON cannot hold.
func ToJSON(v any) string {
	text, err := appendJSON(nil, v, 0)
	if err != nil {
		return ""
	}
	return string(text)
}

func appendJSON(out []byte, v any, depth int) (_ []byte, err error) {
	switch v := v.(type) {
	case bool:
		return strconv.AppendBool(out, v), nil
	case float64:
		if v == math.Trunc(v) && v > 0 && v < 1e15 {
			return strconv.AppendInt(out, int64(v), 10), nil
		}
	case string:
		return appendText(out, v), nil
	case []any:
		if len(v) > 0 && depth < maxDepth {
			for i, item := range v {
				if out, err = appendJSON(append(out, "[,"[min(i, 1)]), item, depth+1); err != nil {
					return nil, err
				}
			}
			return append(out, ']'), nil
		}
	case map[string]any:
		if len(v) > 0 && depth < maxDepth {
			for i, key := range SortedKeys(v) {
				out = append(appendText(append(out, "{,"[min(i, 1)]), key), ':')
				if out, err = appendJSON(out, v[key], depth+1); err != nil {
					return nil, err
				}
			}
			return append(out, '}'), nil
		}
	}
	text, err := json.Marshal(v)
	return append(out, text...), err
}

func appendText(out []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			text, _ := json.Marshal(s) // any string will do
			return append(out, text...)
		}
	}
	return append(append(append(out, '"'), s...), '"')
}

// FromJSON is Helm's fromJson, which puts a failure under the key Error.
func FromJSON(text string) map[string]any {
	m := map[string]any{}
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		m["Error"] = err.Error()
	}
	return m
}
