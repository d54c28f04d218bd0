// Package harmless keeps text from a user or a cluster from driving a terminal,
// reordering what it shows, or hiding in it.
package harmless

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// acts reports whether a character does something other than show itself.
func acts(c rune) bool {
	return unicode.IsControl(c) || c > unicode.MaxASCII && unicode.In(c, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Line puts a space for each such character, line breaks included, so that columns stay where they are.
func Line(text string) string {
	return strings.Map(func(c rune) rune {
		if acts(c) {
			return ' '
		}
		return c
	}, text)
}

// Lines is Line for a text that keeps its line breaks.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = Line(lines[i])
	}
	return strings.Join(lines, "\n")
}

// Words is Line, with one space between words and none around them.
func Words(text string) string { return strings.Join(strings.Fields(Line(text)), " ") }

// JSON escapes those that encoding/json leaves as they are. The document keeps its meaning.
func JSON(document []byte) []byte {
	escaped := make([]byte, 0, len(document))
	for _, c := range string(document) {
		if c == '\n' || c == '\t' || !acts(c) {
			escaped = append(escaped, string(c)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
