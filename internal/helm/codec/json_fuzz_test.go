package codec

import (
	"encoding/json"
	"testing"
)

func FuzzJSON(f *testing.F) {
	f.Add(`{"a": [1, -0, 1e15, 0.1, null, {}, []], "<é>": "\u2028\ud800"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var v any
		if len(text) > 1000 || json.Unmarshal([]byte(text), &v) != nil {
			return
		}
		if want, _ := json.Marshal(v); ToJSON(v) != string(want) {
			t.Errorf("got %s, want %s", ToJSON(v), want)
		}
		if again, ok := ThroughJSON(v); !ok || !Equal(again, v) {
			t.Errorf("%v comes back as %v", v, again)
		}
	})
}
