package engine

import (
	"fmt"
	"slices"
	"strings"
	"text/template/parse"
)

// Error is the failure of a template.
type Error struct {
	// Location is the place in the file that was being rendered, as Helm gives it.
	Location string
	// Origin is the innermost place in a file, and Action what failed there or in a value's template.
	Origin, Action string
	// Value is the path of the value whose template failed, if a helper knows it.
	Value []string
	// Text is what tpl was running, if anything. It may hold a secret, and is only for finding who wrote it.
	Text string
	// Cause may have several lines.
	Cause string
	// Deliberate is set when a template called fail or required.
	Deliberate bool
	parsing    bool
}

// Error says what Helm says, in one line and without the calls in between.
func (e *Error) Error() string {
	if e.parsing {
		return "parse error at " + e.Cause
	}
	text := fmt.Sprintf("execution error at (%s): %s", e.Location, e.Summary())
	if len(e.Value) > 0 {
		text += " (in the value " + strings.Join(e.Value, ".") + ")"
	}
	return text
}

// Summary is the cause in one line, and the action that failed unless the template meant it to.
func (e *Error) Summary() string {
	text := shorten(e.Cause, 500)
	if !e.Deliberate && e.Action != "" {
		text = fmt.Sprintf("at <%s>: %s", shorten(e.Action, 80), text)
	}
	if !e.Deliberate && e.Origin != e.Location && len(e.Value) == 0 {
		text += " (in " + e.Origin + ")"
	}
	return text
}

func shorten(text string, most int) string {
	text = strings.Join(strings.Fields(text), " ")
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}

// place is a node of a template.
type place struct {
	tree *parse.Tree
	node parse.Node
}

func (p *place) location() string {
	location, _ := p.tree.ErrorContext(p.node)
	return location
}

// Fail ends the run, as the function fail does.
func (r *Run) Fail(format string, args ...any) {
	err := r.failure(fmt.Sprintf(format, args...))
	err.Deliberate = true
	panic(err)
}

func (r *Run) errorf(format string, args ...any) {
	panic(r.failure(fmt.Sprintf(format, args...)))
}

func (r *Run) failure(cause string) *Error {
	err := &Error{Cause: cause, Value: slices.Clone(r.Path), Text: r.inline}
	for _, at := range append(r.callers, r.at) {
		if at == nil {
			continue
		}
		if err.Action = at.node.String(); at.tree.ParseName != inlineName {
			err.Origin = at.location()
		}
		if err.Location == "" {
			err.Location = err.Origin
		}
	}
	if err.Location == "" {
		err.Location, err.Origin = r.file, r.file
	}
	return err
}
