// Package sylva holds what coppice knows about Sylva's own chart.
package sylva

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

//go:embed vocabulary.txt
var vocabularyText string

// vocabulary maps a dotted place to its keys. The top level is "".
var vocabulary = sync.OnceValue(func() map[string][]string {
	keys := map[string][]string{}
	for paragraph := range strings.SplitSeq(vocabularyText, "\n\n") {
		if strings.HasPrefix(paragraph, "#") {
			continue
		}
		words := strings.Fields(paragraph)
		first := slices.IndexFunc(words, func(w string) bool { return w[0] != '@' })
		for _, place := range words[:first] {
			keys[strings.TrimLeft(place, "@.")] = words[first:]
		}
	}
	return keys
})

// Keys returns the keys that Sylva knows below a path. It returns nil for a
// path that Sylva does not know, or whose keys are free or were not recorded.
func Keys(path ...string) []string {
	place, ok := locate(path)
	if keys := vocabulary()[place]; ok && !slices.Contains(keys, "*") {
		return keys
	}
	return nil
}

// Knows reports whether Sylva has a value or a unit at this path.
func Knows(path ...string) bool {
	_, ok := locate(path)
	return ok
}

func locate(path []string) (place string, ok bool) {
	for _, key := range path {
		keys := vocabulary()[place]
		if !slices.Contains(keys, key) {
			if key = "*"; !slices.Contains(keys, key) {
				return "", false
			}
		}
		place = strings.TrimPrefix(place+"."+key, ".")
	}
	return place, true
}
