package values

import (
	"math/rand/v2"
	"testing"
)

func TestMerge(t *testing.T) {
	for _, c := range []struct{ low, high, merged, appended, forHelm string }{
		{"a: {x: 1}", "a: {z: 2}", `{"a":{"x":1,"z":2}}`, `{"a":{"x":1,"z":2}}`, `{"a":{"x":1,"z":2}}`},
		{"a: [1]", "a: [2]", `{"a":[2]}`, `{"a":[1,2]}`, `{"a":[2]}`},
		{"a: {x: 1}", "a: 2", `{"a":2}`, `{"a":2}`, `{"a":2}`},
		{"a: {x: 1}", "a: {}", `{"a":{"x":1}}`, `{"a":{"x":1}}`, `{"a":{"x":1}}`},
		{"a: 1", "{a: null, b: null}", `{}`, `{}`, `{"b":null}`},
	} {
		low, high := mustParse(t, "low", c.low), mustParse(t, "high", c.high)
		got := [3]string{asJSON(Merge(low, high).Plain()), asJSON(MergeAppend(low, high).Plain()), asJSON(Merge(low, high).ForHelm())}
		if want := [3]string{c.merged, c.appended, c.forHelm}; got != want {
			t.Errorf("%s under %s: got %v, want %v", c.low, c.high, got, want)
		}
	}
}

func TestMergeKeepsPositions(t *testing.T) {
	merged := Merge(mustParse(t, "low", "a:\n  x: 1\n  z: 1"), mustParse(t, "high", "\na:\n  z: 2"))
	for key, want := range map[string]string{"x": "low:2", "z": "high:3", "missing": "high:2"} {
		if got := merged.Where("a", key).String(); got != want {
			t.Errorf("a.%s is at %s, want %s", key, got, want)
		}
	}
}

func randomMap(r *rand.Rand, depth int) *Node {
	n := &Node{Kind: Map, Fields: map[string]*Node{}}
	for range r.IntN(4) {
		value := From(r.IntN(9), Position{}, r.IntN(3) == 0)
		switch choice := r.IntN(5); {
		case choice == 0:
			value = From(nil, Position{}, false)
		case choice == 1:
			value = &Node{Kind: List, Items: []*Node{From("x", Position{}, false), value}}
		case choice < 4 && depth > 0:
			value = randomMap(r, depth-1)
		}
		n.Fields[string(rune('a'+r.IntN(3)))] = value
	}
	return n
}

func TestMergeProperties(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		low, high := randomMap(r, 3), randomMap(r, 3)
		before := asJSON([]any{low.ForHelm(), high.ForHelm()})
		merged := Merge(low, high)
		want := asJSON(merged.Plain())
		if asJSON([]any{low.ForHelm(), high.ForHelm()}) != before {
			t.Errorf("seed %d: merging changed a layer", seed)
		}
		if got := asJSON(Merge(merged, high).Plain()); got != want {
			t.Errorf("seed %d: the same layer twice gives %s, not %s", seed, got, want)
		}
		public, secret := merged.SplitSecrets()
		if got := asJSON(Merge(secret, public).Plain()); got != want || public.HasSecret() {
			t.Errorf("seed %d: the public and secret parts give %s, not %s", seed, got, want)
		}
	}
}
