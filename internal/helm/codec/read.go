package codec

import (
	"math"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"coppice.dev/coppice/internal/limit"
)

// ReadYAML reads a map as Helm reads values. Every number becomes a float64.
func ReadYAML(text string) (map[string]any, error) {
	m := map[string]any{}
	if err := limit.Marks(text); err != nil {
		return m, err
	} else if usual, ok := readUsual(text); ok {
		return usual, nil
	} else if err := limit.YAML(text); err != nil {
		return m, err
	}
	err := yaml.Unmarshal([]byte(text), &m)
	return m, err
}

// FromYAML is Helm's fromYaml, which puts a failure under the key Error.
func FromYAML(text string) map[string]any {
	m, err := ReadYAML(text)
	if err != nil {
		m["Error"] = err.Error()
	}
	return m
}

// readUsual reads one document that is a map, and has few anchors, and no tag, merge, complex key or mistake.
func readUsual(text string) (m map[string]any, ok bool) {
	r := reader{text: text}
	if strings.HasPrefix(text, "---\n") {
		r.at = len("---")
	}
	ok = ordinary(text) && attempt(func() {
		expect(r.skip())
		m, ok = r.node(-1, true).(map[string]any)
		expect(ok && !r.skip())
	})
	return m, ok
}

const (
	maxDepth   = 200
	maxAliases = 20
	// maxAnchor is in bytes of text. The slow way counts what a longer one expands to.
	maxAnchor = 64 << 10
)

type reader struct {
	text string
	// at is the next byte, and line the start of its line.
	at, line, depth int
	anchors         map[string]any
	aliases         int
	inAnchor        bool
}

func (r *reader) column() int { return r.at - r.line }

// peek returns a byte ahead. The text ends with any number of line breaks.
func (r *reader) peek(ahead int) byte {
	if r.at+ahead < len(r.text) {
		return r.text[r.at+ahead]
	}
	return '\n'
}

func blank(c byte) bool { return c == ' ' || c == '\n' }

func (r *reader) restOfLine() string {
	rest := r.text[r.at:]
	if end := strings.IndexByte(rest, '\n'); end >= 0 {
		return rest[:end]
	}
	return rest
}

func (r *reader) spaces() {
	for r.peek(0) == ' ' {
		r.at++
	}
}

// nextLine passes the line break that is next.
func (r *reader) nextLine() {
	r.at++
	r.line = r.at
	if c := r.peek(0); c == '-' || c == '.' {
		expect(r.peek(1) != c || r.peek(2) != c)
	}
}

// skip passes blanks and comments, and reports whether anything follows.
func (r *reader) skip() bool {
	for r.at < len(r.text) {
		switch r.text[r.at] {
		case ' ':
			r.at++
		case '\n':
			r.nextLine()
		case '#':
			r.at += len(r.restOfLine())
		default:
			return true
		}
	}
	return false
}

func (r *reader) atDash() bool { return r.peek(0) == '-' && blank(r.peek(1)) }

// node reads a value inside a collection at the column parent. block says that another may start here.
func (r *reader) node(parent int, block bool) (v any) {
	c, column := r.peek(0), r.column()
	if block && r.atDash() {
		return r.list()
	}
	if c == '|' || c == '>' {
		return r.blockScalar(parent)
	}
	if block {
		if key, ok := r.key(); ok {
			return r.mapping(column, key)
		}
	}
	switch c {
	case '[', '{', '"', '\'':
		v = r.flow()
	default:
		v = number(resolve(r.plain(parent)))
	}
	r.spaces()
	expect(r.peek(0) == '\n' || r.peek(0) == '#')
	return v
}

func number(v any) any {
	if i, ok := v.(int64); ok {
		return float64(i)
	}
	return v
}

func (r *reader) enter() {
	r.depth++
	expect(r.depth < maxDepth)
}

func (r *reader) mapping(column int, key string) map[string]any {
	r.enter()
	m := map[string]any{}
	for {
		add(m, key, r.anchored(column))
		if !r.skip() || r.column() < column {
			r.depth--
			return m
		}
		expect(r.column() == column)
		var ok bool
		key, ok = r.key()
		expect(ok)
	}
}

// add takes no key twice: which of 8 and 08 wins is the library's to say.
func add(m map[string]any, key string, v any) {
	size := len(m)
	m[key] = v
	expect(len(m) > size)
}

// anchored reads the value of a key, which may have an anchor or be an alias.
func (r *reader) anchored(column int) any {
	r.spaces()
	mark := r.peek(0)
	if mark != '&' && mark != '*' {
		return r.value(column)
	}
	name, _, _ := strings.Cut(r.restOfLine()[1:], " ")
	expect(name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == "" && !r.inAnchor)
	if r.at += 1 + len(name); mark == '*' {
		v, known := r.anchors[name]
		r.aliases++
		r.spaces()
		expect(known && r.aliases <= maxAliases && (r.peek(0) == '\n' || r.peek(0) == '#'))
		return Copy(v)
	}
	r.inAnchor = true
	start := r.at
	v := r.value(column)
	expect(r.at-start <= maxAnchor)
	if r.inAnchor = false; r.anchors == nil {
		r.anchors = map[string]any{}
	}
	r.anchors[name] = v
	return v
}

func (r *reader) value(column int) any {
	switch line := r.line; {
	case r.skip() && r.line == line:
		return r.node(column, false)
	case r.at < len(r.text) && (r.column() > column || r.column() == column && r.atDash()):
		return r.node(column, true)
	}
	return nil
}

func (r *reader) list() []any {
	r.enter()
	var items []any
	for column := r.column(); ; {
		if r.at++; r.skip() && r.column() > column {
			items = append(items, r.node(column, true))
		} else {
			items = append(items, nil)
		}
		if !r.skip() || r.column() != column || !r.atDash() {
			r.depth--
			return items
		}
	}
}

// key reads a key and its colon, or nothing.
func (r *reader) key() (key string, ok bool) {
	start := *r
	switch r.peek(0) {
	case '[', '{':
		return "", false
	case '"', '\'':
		key = r.quoted()
		r.spaces()
	default:
		if key = r.word(false); r.peek(0) == ':' {
			key = keyName(key)
		}
	}
	if r.peek(0) != ':' {
		*r = start
		return "", false
	}
	expect(blank(r.peek(1)) && r.line == start.line && r.at-start.at < 1000 && key != "<<")
	r.at++
	return key, true
}

func keyName(word string) string {
	switch v := resolve(word).(type) {
	case string:
		return v
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		expect(math.Abs(v) < 1e30)
		return strconv.FormatFloat(v, 'g', -1, 32)
	}
	panic(unusual{})
}

// flow reads a value in brackets, or one inside them.
func (r *reader) flow() any {
	switch r.peek(0) {
	case '"', '\'':
		return r.quoted()
	case '[':
		items := []any{}
		r.entries(']', func() { items = append(items, r.flow()) })
		return items
	case '{':
		m := map[string]any{}
		r.entries('}', func() {
			start, key := *r, ""
			if c := r.peek(0); c == '"' || c == '\'' {
				key = r.quoted()
			} else {
				key = keyName(r.word(true))
			}
			expect(r.peek(0) == ':' && r.line == start.line && r.at-start.at < 1000 && key != "<<")
			r.at++
			expect(r.skip())
			add(m, key, r.flow())
		})
		return m
	}
	return number(resolve(r.word(true)))
}

func (r *reader) entries(closing byte, entry func()) {
	r.enter()
	for r.at++; r.skip() && r.peek(0) != closing; r.at++ {
		entry()
		if expect(r.skip()); r.peek(0) != ',' {
			break
		}
	}
	expect(r.peek(0) == closing)
	r.at++
	r.depth--
}
