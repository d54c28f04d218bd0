package values

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"coppice.dev/coppice/internal/harmless"
)

// Source is a file, or another place that values come from.
type Source struct {
	// Name is how messages refer to it: a path relative to the site, or a flag.
	Name string
	// Secret makes every value in it a secret, and keeps its lines out of messages.
	Secret bool
	// Private only keeps its lines out of messages.
	Private bool
	// BuiltIn is set on coppice's own defaults.
	BuiltIn bool
	text    string
}

// Position is a place in a Source. Line is 0 when the source has no lines.
type Position struct {
	Source       *Source
	Line, Column int
}

// String returns file:line.
func (p Position) String() string {
	switch {
	case p.Source == nil:
		return ""
	case p.Line == 0:
		return p.Source.Name
	}
	return fmt.Sprintf("%s:%d", p.Source.Name, p.Line)
}

// BuiltIn reports whether the position is in none of the user's files.
func (p Position) BuiltIn() bool { return p.Source == nil || p.Source.BuiltIn }

// Code is the kind of a problem. Programs go by it, and never by the message.
type Code string

// The codes. A problem that no program tells from others has none.
const (
	// DuplicateKey is a key that one map has twice.
	DuplicateKey Code = "duplicate-key"
	// Ignored is a value that has no effect.
	Ignored Code = "ignored"
	// Unworkable is a value that renders whole, and with which the cluster would not work.
	Unworkable Code = "unworkable"
)

// Problem is one mistake in the input, or a warning about it.
type Problem struct {
	Pos Position
	// Path is the value that it is about. Without one, it may be about any.
	Path    Path
	Code    Code
	Message string
	// Hint says what to do.
	Hint    string
	Warning bool
}

// Concerns reports whether the problem may be about a value, one inside it, or one that holds it.
func (p *Problem) Concerns(path Path) bool {
	shared := min(len(p.Path), len(path))
	return slices.Equal(p.Path[:shared], path[:shared])
}

// Error formats the problem with the line that it is about.
func (p *Problem) Error() string {
	var b strings.Builder
	if where := p.Pos.String(); where != "" {
		b.WriteString(where)
		if p.Pos.Column > 0 {
			fmt.Fprintf(&b, ":%d", p.Pos.Column)
		}
		b.WriteString(": ")
	}
	if p.Warning {
		b.WriteString("warning: ")
	}
	b.WriteString(harmless.Line(p.Message))
	if line := p.quote(); line != "" {
		number := fmt.Sprintf("  %d ", p.Pos.Line)
		fmt.Fprintf(&b, "\n%s| %s", number, line)
		if p.Pos.Column > 0 && p.Pos.Column <= utf8.RuneCountInString(line) {
			fmt.Fprintf(&b, "\n%*s| %*s", len(number), "", p.Pos.Column, "^")
		}
	}
	if p.Hint != "" {
		b.WriteString("\n  " + harmless.Line(p.Hint))
	}
	return b.String()
}

func (p *Problem) quote() string {
	s := p.Pos.Source
	if p.Warning || s == nil || s.Secret || s.Private || s.BuiltIn {
		return ""
	}
	number := 0
	for line := range strings.Lines(s.text) {
		if number++; number == p.Pos.Line {
			const widest, longest = 120, 4096
			if len(line) > longest {
				return "" // it is data, and slow to mask
			}
			shown := []rune(harmless.Line(maskLine(strings.TrimRight(line, "\r\n"))))
			if len(shown) > widest {
				return string(shown[:widest]) + "…"
			}
			return string(shown)
		}
	}
	return ""
}

// Problems collects all the mistakes of one run. The zero value is ready to use.
type Problems struct {
	list     []*Problem
	seen     map[problemKey]bool
	rejected map[*Node]bool
	// mistakes and warnings count the list.
	mistakes, warnings int
}

// maxProblems is the most mistakes, and the most warnings, that are kept. No one reads that many.
const maxProblems = 10_000

// full reports whether more mistakes would be left out.
func (ps *Problems) full() bool { return ps.mistakes >= maxProblems }

type problemKey struct {
	where, message string
}

// Add records problems, each one once.
func (ps *Problems) Add(problems ...*Problem) {
	for _, p := range problems {
		key, count := problemKey{p.Pos.String(), p.Message}, &ps.mistakes
		if p.Warning {
			count = &ps.warnings
		}
		if ps.seen[key] || *count >= maxProblems {
			continue
		}
		*count++
		if ps.seen == nil {
			ps.seen = map[problemKey]bool{}
		}
		ps.seen[key] = true
		ps.list = append(ps.list, p)
	}
}

// Errorf records a mistake, and what to do about it.
func (ps *Problems) Errorf(pos Position, hint, format string, args ...any) {
	ps.Add(&Problem{Pos: pos, Hint: hint, Message: fmt.Sprintf(format, args...)})
}

// Warnf records a warning.
func (ps *Problems) Warnf(pos Position, hint, format string, args ...any) {
	ps.Add(&Problem{Pos: pos, Hint: hint, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Failed reports whether there is anything worse than a warning.
func (ps *Problems) Failed() bool { return ps.mistakes > 0 }

// Reject records a mistake in a value, unless the value is known to be wrong
// already: one mistake gives one message, however many places the value reaches.
func (ps *Problems) Reject(n *Node, hint, format string, args ...any) {
	ps.RejectAt(nil, n, hint, format, args...)
}

// RejectAt is Reject for a value whose path is known.
func (ps *Problems) RejectAt(path Path, n *Node, hint, format string, args ...any) {
	if ps.Rejected(n) {
		return
	}
	if ps.rejected == nil {
		ps.rejected = map[*Node]bool{}
	}
	ps.rejected[n] = true
	ps.Add(&Problem{Pos: n.Where(), Path: path, Hint: hint, Message: fmt.Sprintf(format, args...)})
}

// Rejected reports whether a value is known to be wrong.
func (ps *Problems) Rejected(n *Node) bool { return n != nil && (n.Broken || ps.rejected[n]) }

// All returns the problems in the order of their files and lines.
func (ps *Problems) All() []*Problem {
	name := func(p *Problem) string { return Position{Source: p.Pos.Source}.String() }
	// An error in the built-in defaults follows from a user's, if there is one.
	inDefaults := func(p *Problem) bool { return p.Pos.Source != nil && p.Pos.Source.BuiltIn }
	list := ps.list
	if slices.ContainsFunc(list, func(p *Problem) bool { return !p.Warning && !inDefaults(p) }) {
		list = slices.DeleteFunc(slices.Clone(list), inDefaults)
	}
	return slices.SortedStableFunc(slices.Values(list), func(a, b *Problem) int {
		return cmp.Or(cmp.Compare(name(a), name(b)), cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Column, b.Pos.Column), cmp.Compare(a.Message, b.Message))
	})
}

// Err returns the mistakes as one error, without the warnings, or nil.
func (ps *Problems) Err() error {
	errs := slices.DeleteFunc(ps.All(), func(p *Problem) bool { return p.Warning })
	if len(errs) == 0 {
		return nil
	}
	return Mistakes(errs)
}

// Mistakes is the error of a run that found some.
type Mistakes []*Problem

func (m Mistakes) Error() string {
	const most = 500
	var texts []string
	for _, p := range m[:min(len(m), most)] {
		texts = append(texts, p.Error())
	}
	if len(m) > most {
		texts = append(texts, fmt.Sprintf("These are the first %d mistakes, and there are more.", most))
	}
	return strings.Join(texts, "\n")
}

// Without returns the problems that do not have a code.
func (ps *Problems) Without(code Code) *Problems {
	rest := &Problems{}
	rest.Add(slices.DeleteFunc(slices.Clone(ps.list), func(p *Problem) bool { return p.Code == code })...)
	return rest
}
