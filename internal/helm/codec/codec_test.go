package codec

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/yamltext"
)

// pieces are what YAML gives a meaning to, and some that it does not.
var pieces = []string{
	"a", "key", "some more words to pass the column", "B", "_", "/", ".", "é", "《", "💥", "\u00a0", "\u2028", "\x01", "\r",
	" ", " ", " ", "  ", "\n", "\n", "\n  ", "\n    ", "\n\n", "\t", ": ", ":", ":\n", "- ", "-", "? ", "#", " #", "'", `"`, `\`, `\n`, `\u00e9`,
	"[", "]", "{", "}", ", ", "|", "|-\n  ", ">\n  ", ">+\n", "|2\n", "---", "...", "&a", "*a", "!", "%", "<<",
	"0", "1", "10", "01", "1.30", "1e3", "0x1f", "0b1", "1_0", "1:30", "2025-08-04", ".inf", "yes", "n", "null", "~", "18446744073709551615",
}

func randomText(r *rand.Rand, most int) string {
	var b strings.Builder
	for range r.IntN(most) {
		b.WriteString(pieces[r.IntN(len(pieces))])
	}
	return b.String()
}

func randomValue(r *rand.Rand, depth int) any {
	switch kind := r.IntN(9); {
	case kind < 3 && depth > 0:
		m := map[string]any{}
		for range r.IntN(4) {
			m[randomText(r, 4)] = randomValue(r, depth-1)
		}
		return m
	case kind < 5 && depth > 0:
		items := []any{}
		for range r.IntN(3) {
			items = append(items, randomValue(r, depth-1))
		}
		return items
	case kind == 5:
		return []any{nil, true, 7, int64(-3), 1.5, 1e6, 1e-7, 1e21, 123456789.25, []any(nil), map[string]any(nil), []string{"a"}}[r.IntN(12)]
	case kind == 6:
		return strings.Repeat("long words ", r.IntN(12)) + randomText(r, 6) + " and more"
	}
	return randomText(r, 7)
}

// checkRead reports whether the short way read the text.
func checkRead(t *testing.T, text string) bool {
	t.Helper()
	got, ok := readUsual(text)
	if want := map[string]any{}; ok {
		if err := yaml.Unmarshal([]byte(text), &want); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q\nread as %#v\nwant    %#v, %v", text, got, want, err)
		}
	}
	return ok
}

// checkWrite reports whether the short way wrote the value.
func checkWrite(t *testing.T, v any) bool {
	t.Helper()
	w := writer{most: math.MaxInt}
	if !attempt(func() { w.document(v) }) {
		return false
	}
	if want, _ := yamltext.Marshal(v); ToYAML(v) != strings.TrimSuffix(string(want), "\n") {
		t.Fatalf("%#v\nwritten as %q\nwant       %q", v, ToYAML(v), want)
	}
	return true
}

func TestShortWaysAgreeWithTheLibraries(t *testing.T) {
	const rounds = 20000
	r := rand.New(rand.NewPCG(1, 2))
	written, read, damaged := 0, 0, 0
	for range rounds {
		v := map[string]any{"a": randomValue(r, 3)}
		if checkWrite(t, v) {
			written++
		}
		text := ToYAML(v)
		if checkRead(t, text) {
			read++
		}
		at := r.IntN(len(text) + 1)
		for _, text := range []string{text[:at] + randomText(r, 3) + text[at:], "a: " + randomText(r, 9), "a: &a\n  " + randomText(r, 9) + "\nb: *a"} {
			if checkRead(t, text) {
				damaged++
			}
		}
		if want, _ := json.Marshal(v); ToJSON(v) != string(want) {
			t.Fatalf("%#v as JSON is %s", v, ToJSON(v))
		}
		if got, _ := ThroughJSON(v); !reflect.DeepEqual(got, any(FromJSON(ToJSON(v)))) {
			t.Fatalf("%#v through JSON is %#v", v, got)
		}
		if other := randomValue(r, 1); !Equal(v, Copy(v)) || Equal(v["a"], other) != reflect.DeepEqual(v["a"], other) {
			t.Fatalf("Equal is wrong of %#v and %#v", v, other)
		}
	}
	if min(written, read, damaged) < rounds/2 {
		t.Errorf("the short ways wrote %d, read %d and read %d damaged texts in %d rounds: too few to show anything", written, read, damaged, rounds)
	}
}

func TestToYAMLHasOneTextForKeysThatHelmShuffles(t *testing.T) {
	for range 50 {
		// The second kind of value takes the long way.
		for _, last := range []any{3, uint(3)} {
			if got, want := ToYAML(map[string]any{"ens1f0": 1, "ens2": 2, "ens10": last}), "ens10: 3\nens1f0: 1\nens2: 2"; got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("a:\n- b: [1, {c: 'd''e'}]\n  f: >-\n    g\n     h\n\n    i\n- |2+\n   j\n\nk: \"l\n  m\\n\" # n\no: p\n  q\n1.30: &r\n- s\nt: *r\n")
	f.Fuzz(func(t *testing.T, text string) { checkRead(t, text) })
}

func FuzzWrite(f *testing.F) {
	f.Add(`{"a1": ["b\n", {"c": " d"}], "a10": 1.5, "e": "2025-01-01"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var v any
		if json.Unmarshal([]byte(text), &v) == nil {
			checkWrite(t, v)
		}
	})
}
