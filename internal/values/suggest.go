package values

import (
	"slices"
	"strings"
)

// Suggest returns a hint for a name that is not among the known ones: the
// nearest if one is near, or else the choices.
func Suggest(name string, known []string) string {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if nearest, ok := Nearest(name, known); ok {
		return "Did you mean " + nearest + "?"
	}
	const most = 12
	switch {
	case len(known) == 0:
		return "Remove it."
	case len(known) > most:
		return "Choose from " + strings.Join(known[:most], ", ") + " and others: see the reference."
	}
	return "Choose from " + strings.Join(known, ", ") + "."
}

// Nearest returns the known name that name is likely a misspelling of.
func Nearest(name string, known []string) (string, bool) {
	fold := strings.NewReplacer("_", "", "-", "")
	typed := strings.ToLower(fold.Replace(name))
	best, least := "", max(1, min(len(typed)/3, 4))+1
	for _, k := range known {
		candidate := strings.ToLower(fold.Replace(k))
		if max(len(typed)-len(candidate), len(candidate)-len(typed)) >= least {
			continue
		}
		if d := distance(typed, candidate); d < least {
			best, least = k, d
		}
	}
	return best, best != ""
}

// distance counts the insertions, deletions, changes and swaps between two names.
func distance(a, b string) int {
	var twoBack []int
	previous := make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := range len(a) {
		row := make([]int, len(b)+1)
		row[0] = i + 1
		for j := range len(b) {
			change := previous[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, previous[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], twoBack[j-1]+1)
			}
		}
		twoBack, previous = previous, row
	}
	return previous[len(b)]
}
