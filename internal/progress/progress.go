// Package progress tells the user what a long operation is doing: one line
// that is rewritten on a terminal, and plain lines anywhere else.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"
)

// Reporter prints steps and what they wait for. It is safe for concurrent
// use, and a nil Reporter prints nothing.
type Reporter struct {
	*screen
	// prefix names what the messages are about, where several things report at once.
	prefix string
	// said is the last thing that this Reporter said it was waiting for.
	said string
}

type screen struct {
	mu      sync.Mutex
	out     io.Writer
	width   func() int // nil unless out is a terminal
	start   time.Time
	waiting string
}

// New returns a Reporter that writes to out.
func New(out io.Writer) *Reporter {
	r := &Reporter{screen: &screen{out: out, start: time.Now()}}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		r.width = func() int {
			if w, _, err := term.GetSize(int(f.Fd())); err == nil && w > 0 {
				return w
			}
			return 80
		}
	}
	return r
}

// About returns a Reporter on the same screen whose messages start with a name.
func (r *Reporter) About(name string) *Reporter {
	if r == nil {
		return nil
	}
	return &Reporter{screen: r.screen, prefix: name + ": "}
}

// Step announces the next step.
func (r *Reporter) Step(format string, args ...any) { r.line("", fmt.Sprintf(format, args...)) }

// Note records a fact under the current step.
func (r *Reporter) Note(format string, args ...any) { r.line("  ", fmt.Sprintf(format, args...)) }

// Waiting says what the current step awaits. Saying the same twice prints it once.
func (r *Reporter) Waiting(format string, args ...any) {
	if r == nil {
		return
	}
	text := plain(r.prefix + fmt.Sprintf(format, args...))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.width == nil {
		if text != r.said {
			fmt.Fprintf(r.out, "%s   %s\n", r.clock(), text)
		}
	} else {
		line := []rune(r.clock() + "   " + text)
		fmt.Fprintf(r.out, "\r\x1b[K%s", string(line[:min(len(line), r.width()-1)]))
	}
	r.waiting, r.said = text, text
}

// Done clears the line that Waiting left on a terminal. Call it before other output.
func (r *Reporter) Done() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clear()
}

func (r *Reporter) line(indent, text string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clear()
	fmt.Fprintf(r.out, "%s %s%s\n", r.clock(), indent, plain(r.prefix+text))
}

func (r *Reporter) clear() {
	if r.width != nil && r.waiting != "" {
		fmt.Fprint(r.out, "\r\x1b[K")
	}
	r.waiting, r.said = "", ""
}

func (r *Reporter) clock() string {
	s := int(time.Since(r.start).Seconds())
	return fmt.Sprintf("[%2d:%02d]", s/60, s%60)
}

// plain keeps text from a cluster on one line, and keeps it from driving the terminal.
func plain(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, text)
}
