package view

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"coppice.dev/coppice/internal/harmless"
)

func runeColumns(c rune) int {
	switch kind := width.LookupRune(c).Kind(); {
	case unicode.Is(unicode.Mn, c):
		return 0
	case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}

func columns(text string) int {
	total := 0
	for _, c := range text {
		total += runeColumns(c)
	}
	return total
}

// split returns as much of text as fits in some columns, and the rest.
func split(text string, room int) (head, rest string) {
	for i, c := range text {
		if room -= runeColumns(c); room < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// Fit cuts text to some columns.
func Fit(text string, room int) string {
	if _, rest := split(text, room); rest == "" {
		return text
	} else if room < 1 {
		return ""
	}
	head, _ := split(text, room-1)
	return head + "…"
}

// abridge cuts the middle out of a name, since generated names differ at their end.
func abridge(name string, room int) string {
	const kept = 6
	runes := []rune(name)
	if columns(name) <= room || room < 3*kept || len(runes) < kept {
		return name
	}
	return Fit(name, room-kept) + string(runes[len(runes)-kept:])
}

// pad makes text exactly as wide as some columns.
func pad(text string, room int) string {
	text = Fit(text, room)
	return text + strings.Repeat(" ", max(0, room-columns(text)))
}

// wrap breaks text between words, into no more than some lines.
func wrap(text string, room, most int) []string {
	var lines []string
	for ; len(lines) < most-1 && room > 1; text = strings.TrimPrefix(text, " ") {
		head, rest := split(text, room)
		if rest == "" {
			break
		}
		if space := strings.LastIndex(head, " "); space > len(head)/2 && rest[0] != ' ' {
			head = head[:space]
		}
		lines, text = append(lines, head), text[len(head):]
	}
	return append(lines, Fit(text, room))
}

func clock(d time.Duration) string {
	s := max(0, int(d.Seconds()))
	return fmt.Sprintf("%2d:%02d", s/60, s%60)
}

// scoped starts a line with the cluster that it is about, if the command names clusters.
func scoped(scope, text string) string {
	if scope == "" {
		return harmless.Words(text)
	}
	return harmless.Words(scope + ": " + text)
}
