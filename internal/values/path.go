package values

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Path names a value by its keys. A list index is a key in square brackets.
type Path []string

// Child returns the path of a key below p.
func (p Path) Child(key string) Path { return append(slices.Clip(p), key) }

// Index returns the path of an item of the list at p.
func (p Path) Index(i int) Path { return p.Child("[" + strconv.Itoa(i) + "]") }

var (
	pathIndex  = regexp.MustCompile(`^\[\d+\]$`)
	pathPart   = regexp.MustCompile(`(?s)\[\d+\]|(?:\\.|[^.\[\\])+`)
	escapeKey  = strings.NewReplacer(`.`, `\.`, `[`, `\[`, `\`, `\\`)
	restoreKey = strings.NewReplacer(`\.`, `.`, `\[`, `[`, `\\`, `\`)
)

// String writes the path as --set reads it.
func (p Path) String() string {
	var b strings.Builder
	for i, key := range p {
		if strings.HasPrefix(key, "[") && pathIndex.MatchString(key) {
			b.WriteString(key)
			continue
		}
		if i > 0 {
			b.WriteByte('.')
		}
		b.WriteString(escapeKey.Replace(key))
	}
	return b.String()
}

// ParsePath is the inverse of Path.String, but for an empty key, which it leaves out.
func ParsePath(text string) (path Path) {
	for _, part := range pathPart.FindAllString(text, -1) {
		path = append(path, restoreKey.Replace(part))
	}
	return path
}
