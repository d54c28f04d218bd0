package plan

import (
	"encoding/json"
	"testing"
)

// A saved plan that opens is the same once saved again, and allows no replacement that it does not name.
func FuzzParseSaved(f *testing.F) {
	f.Add(`{"format": 1, "clusters": [{"name": "a", "namespace": "a", "pools": [{"name": "md0", "action": "replace", "replace": 2}], "units": [{"name": "u", "action": "delete"}]}], "basis": {"site": "x"}}`)
	f.Add(`{"format": 1, "clusters": [null], "basis": {"site": "x"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		saved, err := ParseSaved([]byte(text))
		if err != nil {
			return
		}
		first, _ := json.Marshal(saved)
		again, err := ParseSaved(first)
		if second, _ := json.Marshal(again); err != nil || string(first) != string(second) {
			t.Fatalf("%s reads as %s, %v", first, second, err)
		}
		grave := &Saved{Basis: saved.Basis}
		if err := json.Unmarshal([]byte(`{"clusters": [{"namespace": "unheard-of", "pools": [{"name": "md0", "replace": 1}]}]}`), &grave.Plan); err != nil {
			t.Fatal(err)
		}
		if saved.Cluster("unheard-of") == nil && saved.Check(grave) == nil {
			t.Errorf("%s allows a replacement that it does not name", text)
		}
	})
}
