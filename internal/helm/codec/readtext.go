package codec

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// word reads the first line of a scalar without quotes.
func (r *reader) word(inFlow bool) string {
	rest := r.text[r.at:]
	expect(strings.IndexByte("?:,[]{}#&*!|>'\"%@`\n", r.peek(0)) < 0 && !r.atDash() && !strings.HasPrefix(rest, "---") && !strings.HasPrefix(rest, "..."))
	return r.words(inFlow)
}

// words reads up to a colon, a comment or the end of the line.
func (r *reader) words(inFlow bool) string {
	start := r.at
	for ; r.at < len(r.text); r.at++ {
		c := r.text[r.at]
		if c >= 'a' && c <= 'z' {
			continue
		}
		expect(c != '\t')
		if c == '\n' || c == ':' && blank(r.peek(1)) || c == '#' && r.text[r.at-1] == ' ' || inFlow && strings.IndexByte(",?[]{}", c) >= 0 {
			break
		}
	}
	return strings.TrimRight(r.text[start:r.at], " ")
}

// plain reads a scalar without quotes, and the lines that continue it.
func (r *reader) plain(parent int) string {
	parts := []string{r.word(false)}
	for r.peek(0) == '\n' {
		end := *r
		gap := r.fold()
		if r.at == len(r.text) || r.column() <= parent || r.peek(0) == '#' {
			*r = end
			break
		}
		parts = append(parts, gap, r.words(false))
	}
	return strings.Join(parts, "")
}

// fold passes line breaks and indentation, and returns what they stand for inside a scalar.
func (r *reader) fold() string {
	breaks := 0
	for ; r.at < len(r.text) && r.peek(0) == '\n'; breaks++ {
		r.nextLine()
		r.spaces()
	}
	if expect(r.peek(0) != '\t'); breaks <= 1 {
		return " "
	}
	return strings.Repeat("\n", breaks-1)
}

func (r *reader) quoted() string {
	quote := r.peek(0)
	r.at++
	stops := "'\n"
	if quote == '"' {
		stops = "\"\\\n"
	}
	var b strings.Builder
	for {
		n := strings.IndexAny(r.text[r.at:], stops)
		expect(n >= 0)
		part := r.text[r.at : r.at+n]
		switch r.at += n; {
		case r.peek(0) == '\n':
			b.WriteString(strings.TrimRight(part, " \t"))
			b.WriteString(r.fold())
		case r.peek(0) == '\\':
			b.WriteString(part)
			b.WriteString(r.escape())
		case quote == '\'' && r.peek(1) == '\'':
			b.WriteString(part)
			b.WriteByte('\'')
			r.at += 2
		case b.Len() == 0:
			r.at++
			return part
		default:
			r.at++
			return b.String() + part
		}
	}
}

func (r *reader) escape() string {
	c := r.peek(1)
	expect(c != '\n')
	r.at += 2
	if i := strings.IndexByte(`nt"\ `, c); i >= 0 {
		return "\n\t\"\\ "[i : i+1]
	}
	digits := map[byte]int{'x': 2, 'u': 4, 'U': 8}[c]
	expect(digits > 0 && r.at+digits < len(r.text))
	code, err := strconv.ParseUint(r.text[r.at:r.at+digits], 16, 31)
	expect(err == nil && utf8.ValidRune(rune(code)))
	r.at += digits
	return string(rune(code))
}

// blockScalar reads a scalar that starts with | or >.
func (r *reader) blockScalar(parent int) string {
	expect(parent >= 0)
	folded, indent, chomp := r.peek(0) == '>', 0, byte(0)
	for r.at++; !blank(r.peek(0)); r.at++ {
		if c := r.peek(0); c >= '1' && c <= '9' && indent == 0 {
			indent = parent + int(c-'0')
		} else {
			expect(chomp == 0 && (c == '+' || c == '-'))
			chomp = c
		}
	}
	if r.spaces(); r.peek(0) == '#' {
		r.at += len(r.restOfLine())
	}
	expect(r.peek(0) == '\n')
	breaks, widest := r.emptyLines(indent)
	if indent == 0 {
		indent = max(widest, parent+1)
	}
	var b strings.Builder
	// The break that ends the header is no content.
	breaks = max(0, breaks-1)
	for flows := false; r.at < len(r.text) && r.column() == indent; {
		line := r.restOfLine()
		wasFlowing := flows
		if flows = folded && line[0] != ' ' && line[0] != '\t'; flows && wasFlowing {
			if breaks--; breaks == 0 {
				b.WriteByte(' ')
			}
		}
		for range breaks {
			b.WriteByte('\n')
		}
		b.WriteString(line)
		r.at += len(line)
		breaks, _ = r.emptyLines(indent)
	}
	switch {
	case chomp == '+':
		b.WriteString(strings.Repeat("\n", breaks))
	case chomp == 0 && breaks > 0 && b.Len() > 0:
		b.WriteByte('\n')
	}
	return b.String()
}

// emptyLines passes line breaks and indentation: all of it if indent is 0.
func (r *reader) emptyLines(indent int) (breaks, widest int) {
	for ; r.at < len(r.text) && r.peek(0) == '\n'; breaks++ {
		r.nextLine()
		for r.peek(0) == ' ' && (indent == 0 || r.column() < indent) {
			r.at++
		}
		expect(r.peek(0) != '\t' || indent > 0 && r.column() == indent)
		widest = max(widest, r.column())
	}
	return breaks, widest
}
