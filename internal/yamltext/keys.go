package yamltext

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// SortKeys puts keys in the order that Marshal writes them in, whichever they came in.
func SortKeys(keys []string) {
	// Where compare runs in a circle, the result depends on the order before it.
	slices.Sort(keys)
	slices.SortStableFunc(keys, compare)
}

// compare puts letters last, and runs of digits in the order of their numbers.
func compare(a, b string) int {
	i := 0
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	if i == len(a) || i == len(b) {
		return cmp.Compare(len(a), len(b))
	}
	for i > 0 && !utf8.RuneStart(a[i]) {
		i--
	}
	nextA, _ := utf8.DecodeRuneInString(a[i:])
	nextB, _ := utf8.DecodeRuneInString(b[i:])
	switch letterA, letterB := unicode.IsLetter(nextA), unicode.IsLetter(nextB); {
	case letterA && letterB:
		return cmp.Compare(nextA, nextB)
	case letterA:
		return 1
	case letterB:
		return -1
	}
	// A zero counts once the number has begun.
	var start int64
	if before := a[len(strings.TrimRightFunc(a[:i], unicode.IsDigit)):i]; (nextA == '0' || nextB == '0') && strings.Trim(before, "0") != "" {
		start = 1
	}
	numberA, lengthA := number(start, a[i:])
	numberB, lengthB := number(start, b[i:])
	return cmp.Or(cmp.Compare(numberA, numberB), cmp.Compare(lengthA, lengthB), cmp.Compare(nextA, nextB))
}

// number appends the digits that s starts with to start. It overflows where the library does.
func number(start int64, s string) (n int64, digits int) {
	n = start
	for _, c := range s {
		if !unicode.IsDigit(c) {
			break
		}
		n = n*10 + int64(c-'0')
		digits++
	}
	return n, digits
}
