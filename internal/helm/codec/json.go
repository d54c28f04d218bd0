package codec

import (
	"encoding/json"
	"math"
	"strconv"

	"coppice.dev/coppice/internal/limit"
)

// ToJSON is Helm's toJson, which gives nothing for what JSON cannot hold.
func ToJSON(v any) string {
	text, _ := JSONWithin(v, math.MaxInt) // there is no limit to pass
	return text
}

// JSONWithin is ToJSON, with an error for more than about `most` bytes.
func JSONWithin(v any, most int) (string, error) {
	text, err := appendJSON(nil, v, 0, most)
	if err == nil {
		return string(text), nil
	} else if limit.Passed(err) {
		return "", err
	}
	return "", nil
}

func appendJSON(out []byte, v any, depth, most int) (_ []byte, err error) {
	if len(out) > most {
		return nil, limit.TooLarge(most)
	}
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
				if out, err = appendJSON(append(out, "[,"[min(i, 1)]), item, depth+1, most); err != nil {
					return nil, err
				}
			}
			return append(out, ']'), nil
		}
	case map[string]any:
		if len(v) > 0 && depth < maxDepth {
			for i, key := range SortedKeys(v) {
				out = append(appendText(append(out, "{,"[min(i, 1)]), key), ':')
				if out, err = appendJSON(out, v[key], depth+1, most); err != nil {
					return nil, err
				}
			}
			return append(out, '}'), nil
		}
	}
	if _, err := limit.Measure(v, most); err != nil {
		return nil, err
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
