package proxy

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestNoProxy(t *testing.T) {
	ranges := []string{"100.72.0.0/16", ""}
	for want, on := range map[string]Cluster{
		"":                     {Ranges: ranges, Listed: "a"},
		"100.72.0.0/16":        {Proxied: true, Ranges: ranges},
		"100.72.0.0/16,a,b":    {Proxied: true, Ranges: ranges, Listed: " b, a,,b\n"},
		".svc,100.72.0.0/16":   {Proxied: true, Ranges: ranges, Additional: map[string]bool{".svc": true, "b": false}},
		"only":                 {Proxied: true, Ranges: ranges, Listed: "a,only", Additional: map[string]bool{"a": false, "100.72.0.0/16": false}},
		"false-wins-over-true": {Proxied: true, Additional: map[string]bool{"a, false-wins-over-true": true, "a": false}},
	} {
		if got := NoProxy(on); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCosmeticEditsChangeNothing(t *testing.T) {
	entries := []string{".a", ".b", "10.0.0.0/8", "c"}
	want := strings.Join(entries, ",")
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		var listed strings.Builder
		for _, i := range append(r.Perm(len(entries)), r.IntN(len(entries))) {
			listed.WriteString(entries[i] + []string{",", ", ", " ,,", "\n"}[r.IntN(4)])
		}
		if got := NoProxy(Cluster{Proxied: true, Listed: listed.String()}); got != want {
			t.Errorf("%q gives %s", listed.String(), got)
		}
	}
}
