// Package progress tells the user what a long operation is doing: one line
// that is rewritten on a terminal, and plain lines anywhere else.
package progress

import (
	"fmt"
	"io"
)

// Screen shows what Reporters say. about is the name that the Reporter was given, if any.
type Screen interface {
	Step(about, text string)
	Note(about, text string)
	// Waiting gets the same text again and again, and "" when the wait is over.
	Waiting(about, text string)
}

// Reporter prints steps and what they wait for. It is safe for concurrent
// use, and a nil Reporter prints nothing.
type Reporter struct {
	screen Screen
	// about names what the messages are about, where several things report at once.
	about string
}

// New returns a Reporter that writes to out.
func New(out io.Writer) *Reporter { return On(newLineScreen(out)) }

// On returns a Reporter on a screen of the caller's.
func On(screen Screen) *Reporter { return &Reporter{screen: screen} }

// About returns a Reporter on the same screen whose messages start with a name.
func (r *Reporter) About(name string) *Reporter {
	if r == nil {
		return nil
	}
	return &Reporter{screen: r.screen, about: name}
}

// Step announces the next step.
func (r *Reporter) Step(format string, args ...any) {
	if r != nil {
		r.screen.Step(r.about, fmt.Sprintf(format, args...))
	}
}

// Note records a fact under the current step.
func (r *Reporter) Note(format string, args ...any) {
	if r != nil {
		r.screen.Note(r.about, fmt.Sprintf(format, args...))
	}
}

// Waiting says what the current step awaits. Saying the same twice prints it once.
func (r *Reporter) Waiting(format string, args ...any) {
	if r != nil {
		r.screen.Waiting(r.about, fmt.Sprintf(format, args...))
	}
}

// Done clears the line that Waiting left on a terminal. Call it before other output.
func (r *Reporter) Done() {
	if r != nil {
		r.screen.Waiting(r.about, "")
	}
}
