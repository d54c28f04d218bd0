package yamltext

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func marshal(t *testing.T, v any) string {
	t.Helper()
	text, err := Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// These texts can reach machines: another order would replace them.
func TestKeysInACircleKeepOneOrder(t *testing.T) {
	few := []any{map[string]any{"nics": map[string]int{"ens1f0": 1, "ens2": 2, "ens10": 3}}}
	many := map[string]int{}
	for i := range 40 {
		many[fmt.Sprintf("ens%d", i)], many[fmt.Sprintf("ens%df0", i)] = i, i
	}
	for range 50 {
		if got, want := marshal(t, few), "- nics:\n    ens10: 3\n    ens1f0: 1\n    ens2: 2\n"; got != want {
			t.Fatalf("got\n%swant\n%s", got, want)
		}
		if got, want := fmt.Sprintf("%.8x", sha256.Sum256([]byte(marshal(t, many)))), "a5a386b06aa0eb5d"; got != want {
			t.Fatalf("the text of %d keys has the digest %s, want %s", len(many), got, want)
		}
	}
}

// Two keys cannot form a circle, so the library has one text for them.
func TestMarshalAgreesWithTheLibrary(t *testing.T) {
	pieces := []string{"a", "B", "é", "è", "《", "💥", "٣", "_", "-", " ", "\n", "<<", "0", "0", "1", "2", "10", "18446744073709551615", "yes"}
	values := []any{nil, true, 7, 1.5, 1e21, "1.30", "a\nb", []any{}, map[string]any{}, []any{map[string]any{"b": 1, "a": nil}}}
	r := rand.New(rand.NewPCG(1, 2))
	key := func() string {
		var b strings.Builder
		for range r.IntN(4) {
			b.WriteString(pieces[r.IntN(len(pieces))])
		}
		return b.String()
	}
	for range 10000 {
		prefix := key()
		v := map[string]any{prefix + key(): values[r.IntN(len(values))], prefix + key(): values[r.IntN(len(values))]}
		want, err := yaml.Marshal(v)
		if got := marshal(t, v); err != nil || got != string(want) {
			t.Fatalf("%#v\nwritten as %q\nwant       %q, %v", v, got, want, err)
		}
	}
}
