package codec

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"coppice.dev/coppice/internal/limit"
	"coppice.dev/coppice/internal/yamltext"
)

// ToYAML is Helm's toYaml, which gives nothing for what JSON cannot hold.
func ToYAML(v any) string {
	text, _ := YAMLWithin(v, math.MaxInt) // there is no limit to pass
	return text
}

// YAMLWithin is ToYAML, with an error for more than about `most` bytes.
func YAMLWithin(v any, most int) (string, error) {
	w := writers.Get().(*writer)
	defer writers.Put(w)
	if *w = (writer{out: w.out[:0], most: most}); attempt(func() { w.document(v) }) {
		return strings.TrimSuffix(string(w.out), "\n"), nil
	} else if len(w.out) > most {
		return "", limit.TooLarge(most)
	} else if _, err := limit.Measure(v, most); err != nil {
		return "", err
	}
	text, _ := yamltext.Marshal(v) // Helm gives nothing for an error
	return strings.TrimSuffix(string(text), "\n"), nil
}

var writers = sync.Pool{New: func() any { return &writer{} }}

// Lines are folded at the first space past this column.
const width = 80

type writer struct {
	out []byte
	// line is where the current line starts, and wide how many of its bytes start no character.
	line, wide int
	most       int
}

func (w *writer) document(v any) {
	switch v.(type) {
	case map[string]any, []any:
		w.value(v, 0, atStart)
	default:
		panic(unusual{})
	}
}

// place is what stands before a value on its line.
type place int

const (
	atStart place = iota
	afterDash
	afterKey
)

func (w *writer) newline(indent int) {
	expect(len(w.out) <= w.most)
	if len(w.out) > w.line {
		w.out = append(w.out, '\n')
		w.line, w.wide = len(w.out), 0
	}
	for ; indent > 0; indent-- {
		w.out = append(w.out, ' ')
	}
}

func (w *writer) column() int { return len(w.out) - w.line - w.wide }

func (w *writer) word(text string, at place) {
	if at != atStart {
		w.out = append(w.out, ' ')
	}
	w.out = append(w.out, text...)
}

// value writes v. indent is that of its own lines, if it has any.
func (w *writer) value(v any, indent int, at place) {
	expect(indent < 2*maxDepth)
	switch v := v.(type) {
	case nil:
		w.word("null", at)
	case bool:
		w.word(strconv.FormatBool(v), at)
	case int:
		w.word(strconv.Itoa(v), at)
	case int64:
		w.word(strconv.FormatInt(v, 10), at)
	case float64:
		if expect(math.Abs(v) < 1e15); v == math.Trunc(v) {
			w.word(strconv.FormatInt(int64(v), 10), at)
		} else {
			w.word(strconv.FormatFloat(v, 'g', -1, 64), at)
		}
	case string:
		w.word("", at)
		w.text(v, indent, true)
	case map[string]any:
		w.mapping(v, indent, at)
	case []any:
		w.list(v, indent, at)
	default:
		panic(unusual{})
	}
}

func (w *writer) mapping(m map[string]any, indent int, at place) {
	if m == nil {
		w.word("null", at)
	} else if len(m) == 0 {
		w.word("{}", at)
	}
	keys := make([]string, 0, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	yamltext.SortKeys(keys)
	for i, key := range keys {
		expect(len(key) <= 128 && key != "<<" && !strings.Contains(key, "\n"))
		w.entry(i, indent, at)
		w.text(key, indent, false)
		w.out = append(w.out, ':')
		w.value(m[key], indent+2, afterKey)
	}
}

func (w *writer) list(items []any, indent int, at place) {
	if items == nil {
		w.word("null", at)
	} else if len(items) == 0 {
		w.word("[]", at)
	}
	if at == afterKey {
		indent -= 2
	}
	for i, item := range items {
		w.entry(i, indent, at)
		w.out = append(w.out, '-')
		w.value(item, indent+2, afterDash)
	}
}

// entry starts a key or an item. The first shares its line with a dash.
func (w *writer) entry(i, indent int, at place) {
	if i == 0 && at == afterDash {
		w.out = append(w.out, ' ')
	} else {
		w.newline(indent)
	}
}

// text writes a string in the first style that can hold it: plain, a literal block, single quotes, double quotes.
func (w *writer) text(s string, indent int, fold bool) {
	expect(ordinary(s))
	escapes := false
	for i := 0; i < len(s) && !escapes; i++ {
		escapes = s[i] == '\t' || s[i] >= 0xF0
	}
	multiline := strings.Contains(s, "\n")
	switch {
	case multiline && !escapes && s[len(s)-1] != ' ' && !strings.Contains(s, " \n"):
		w.literal(s, indent)
	case multiline || escapes || looksTyped(s):
		w.quoted(s, '"', indent, fold)
	case needsQuotes(s):
		w.quoted(s, '\'', indent, fold)
	default:
		w.quoted(s, 0, indent, fold)
	}
}

var sexagesimal = regexp.MustCompile(`^[-+]?[0-9][0-9_]*(?::[0-5]?[0-9])+(?:\.[0-9_]*)?$`)

// looksTyped reports whether s, without quotes, would be read as something else than a string.
func looksTyped(s string) bool {
	if _, isText := resolve(s).(string); !isText {
		return true
	}
	if c := s[0]; c != '-' && c != '+' && (c < '0' || c > '9') {
		return false
	}
	isTime := func(layout string) bool {
		_, err := time.Parse(layout, s)
		return err == nil
	}
	return strings.Contains(s, ":") && sexagesimal.MatchString(s) || len(s) > 4 && s[4] == '-' && s[0] >= '0' &&
		slices.ContainsFunc([]string{"2006-1-2T15:4:5.999999999Z07:00", "2006-1-2t15:4:5.999999999Z07:00", "2006-1-2 15:4:5.999999999", "2006-1-2"}, isTime)
}

func needsQuotes(s string) bool {
	last := s[len(s)-1]
	switch s[0] {
	case ' ', '#', ',', '[', ']', '{', '}', '&', '*', '!', '|', '>', '\'', '"', '%', '@', '`':
		return true
	case '?', '-':
		if len(s) == 1 || s[1] == ' ' {
			return true
		}
	}
	return last == ' ' || last == ':' || strings.HasPrefix(s, "---") || strings.HasPrefix(s, "...") || strings.Contains(s, ": ") || strings.Contains(s, " #")
}

func (w *writer) literal(s string, indent int) {
	w.out = append(w.out, '|')
	if s[0] == ' ' || s[0] == '\n' {
		w.out = append(w.out, '2')
	}
	if s[len(s)-1] != '\n' {
		w.out = append(w.out, '-')
	} else if s == "\n" || strings.HasSuffix(s, "\n\n") {
		w.out = append(w.out, '+')
	}
	w.newline(0)
	for line := range strings.Lines(s) {
		if line != "\n" {
			w.newline(indent)
		}
		if w.out = append(w.out, line...); line[len(line)-1] == '\n' {
			w.line = len(w.out)
		}
	}
}

// quoted writes s between quotes, or without any if quote is 0.
func (w *writer) quoted(s string, quote byte, indent int, fold bool) {
	if quote != 0 {
		w.out = append(w.out, quote)
	}
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == ' ' && fold && w.column() > width && i > 0 && i < len(s)-1 && s[i-1] != ' ' && (quote == '"' || s[i+1] != ' '):
			if w.newline(indent); s[i+1] == ' ' {
				w.out = append(w.out, '\\')
			}
		case c == '\'' && quote == '\'':
			w.out = append(w.out, "''"...)
		case quote == '"' && (c == '"' || c == '\\'):
			w.out = append(w.out, '\\', c)
		case c == '\n':
			w.out = append(w.out, `\n`...)
		case c == '\t':
			w.out = append(w.out, `\t`...)
		case c >= 0xF0:
			r, size := utf8.DecodeRuneInString(s[i:])
			w.out = fmt.Appendf(w.out, `\U%08X`, r)
			i += size - 1
		default:
			if w.out = append(w.out, c); !utf8.RuneStart(c) {
				w.wide++
			}
		}
	}
	if quote != 0 {
		w.out = append(w.out, quote)
	}
}
