package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"coppice.dev/coppice/internal/harmless"
)

// lineScreen is the Screen of commands that follow no deployment.
type lineScreen struct {
	mu    sync.Mutex
	out   io.Writer
	width func() int // nil unless out is a terminal
	start time.Time
	// waiting is the last thing that was said to be awaited.
	waiting string
}

func newLineScreen(out io.Writer) *lineScreen {
	s := &lineScreen{out: out, start: time.Now()}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		s.width = func() int {
			if w, _, err := term.GetSize(int(f.Fd())); err == nil && w > 0 {
				return w
			}
			return 80
		}
	}
	return s
}

func (s *lineScreen) Step(about, text string) { s.line("", labelled(about, text)) }

func (s *lineScreen) Note(about, text string) { s.line("  ", labelled(about, text)) }

func (s *lineScreen) Waiting(about, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text == "" {
		s.clear()
		return
	}
	if text = labelled(about, text); s.width != nil {
		line := []rune(s.clock() + "   " + text)
		fmt.Fprintf(s.out, "\r\x1b[K%s", string(line[:min(len(line), s.width()-1)]))
	} else if text != s.waiting {
		fmt.Fprintf(s.out, "%s   %s\n", s.clock(), text)
	}
	s.waiting = text
}

func (s *lineScreen) line(indent, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear()
	fmt.Fprintf(s.out, "%s %s%s\n", s.clock(), indent, text)
}

func (s *lineScreen) clear() {
	if s.width != nil && s.waiting != "" {
		fmt.Fprint(s.out, "\r\x1b[K")
	}
	s.waiting = ""
}

func (s *lineScreen) clock() string {
	seconds := int(time.Since(s.start).Seconds())
	return fmt.Sprintf("[%2d:%02d]", seconds/60, seconds%60)
}

// labelled puts what a text is about before it.
func labelled(about, text string) string {
	if about != "" {
		text = about + ": " + text
	}
	return harmless.Line(text)
}
