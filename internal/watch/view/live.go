package view

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"coppice.dev/coppice/internal/watch/event"
)

// Terminal is where a panel is drawn.
type Terminal struct {
	Out io.Writer
	// Size is asked before each frame, since the window may have changed.
	Size  func() (width, height int)
	Color bool
}

// AsTerminal returns nil unless out is a terminal that can move its cursor.
func AsTerminal(out io.Writer) *Terminal {
	f, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &Terminal{Out: out, Color: os.Getenv("NO_COLOR") == "", Size: func() (int, int) {
		if width, height, err := term.GetSize(int(f.Fd())); err == nil && width > 0 && height > 0 {
			return width, height
		}
		return 80, 24
	}}
}

// Live shows events as a panel under the lines that stay. It leaves the
// terminal's modes alone, so a process that is killed leaves nothing to restore.
type Live struct {
	Terminal
	board     Board
	announced map[string]bool
	// drawn is the panel that is on the screen.
	drawn []line
}

// NewLive returns a Live that has drawn nothing.
func NewLive(t Terminal) *Live { return &Live{Terminal: t, announced: map[string]bool{}} }

// Show takes in the events of one moment, and redraws.
func (l *Live) Show(events []event.Event) {
	var lasting []string
	for _, e := range events {
		lines := l.board.lasting(e, l.announced)
		l.board.Add(e)
		for _, text := range lines {
			lasting = append(lasting, fmt.Sprintf("[%s] %s", clock(e.Time.Sub(l.board.start)), text))
		}
		if e.Type == event.End {
			l.board.scopes = nil
			clear(l.board.waiting)
		}
	}
	l.draw(lasting)
}

// Tick moves the clocks on.
func (l *Live) Tick(now time.Time) {
	l.board.now = now
	l.draw(nil)
}

func (l *Live) draw(lasting []string) {
	width, height := l.Size()
	var frame bytes.Buffer
	// A window that has become narrower has wrapped what was drawn.
	rows := 0
	for _, old := range l.drawn {
		rows += max(1, (old.columns()+width-1)/width)
	}
	if rows > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", rows)
	}
	for _, text := range lasting {
		frame.WriteString(text + "\n")
	}
	// The last column would wrap on some terminals, and the last row holds the cursor.
	l.drawn = l.board.panel(width-1, height-1)
	for _, row := range l.drawn {
		frame.WriteString(row.render(l.Color) + "\n")
	}
	_, _ = frame.WriteTo(l.Out) // a deployment goes on without its terminal
}
