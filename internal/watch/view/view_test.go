package view

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"coppice.dev/coppice/internal/watch/event"
)

// crowd is one moment of a run with more to show than any window has room for.
func crowd() []event.Event {
	const message = "日本語 \x1b[2J\x1b]0;title\a\u202e and\r\nmore, "
	events := []event.Event{{Type: event.Start}, {Type: event.Waiting, Message: strings.Repeat("waiting ", 50)}}
	for _, scope := range []string{"a", "b"} {
		for i := range 100 {
			o := &event.Object{ID: fmt.Sprint("Kustomization/ns/u", i), Kind: "Kustomization", Name: fmt.Sprint("u", i), Role: event.Unit, Phase: event.Pending}
			if i%2 == 0 {
				o.Phase, o.Message = event.Failing, strings.Repeat(message, 20)
			}
			events = append(events, event.Event{Type: event.Changed, Scope: scope, Object: o})
		}
		events = append(events, event.Event{Type: event.Summed, Scope: scope, Summary: &event.Summary{
			Units:    event.Count{Ready: 10, Total: 110},
			Blockers: []event.Blocker{{Object: "m", Phase: event.Working, Text: "machine 2 of 6: " + strings.Repeat(message, 50), Waiters: 20}},
		}})
	}
	return events
}

var colors = regexp.MustCompile(`\x1b\[\d+m`)

func TestThePanelFitsTheWindow(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {200, 50}, {40, 10}, {3, 3}, {1, 1}} {
		for _, color := range []bool{false, true} {
			var out bytes.Buffer
			NewLive(Terminal{Out: &out, Color: color, Size: func() (int, int) { return size[0], size[1] }}).Show(crowd())
			text := out.String()
			if color {
				text = colors.ReplaceAllString(text, "")
			}
			if strings.ContainsAny(text, "\x1b\a\r\u202e") || strings.Count(text, "\n") >= size[1] {
				t.Errorf("%v, colour %t: too tall, or not plain:\n%q", size, color, text)
			}
			for row := range strings.SplitSeq(text, "\n") {
				if columns(row) >= size[0] {
					t.Errorf("%v: too wide: %s", size, row)
				}
			}
			if size[0] >= 80 && (strings.Count(text, "20 units are waiting for machine 2 of 6") != 2 || color == (text == out.String())) {
				t.Errorf("%v, colour %t: a blocker is missing, or the colour is wrong:\n%s", size, color, text)
			}
		}
	}
}

func TestThePanelIsErased(t *testing.T) {
	var out bytes.Buffer
	width := 80
	live := NewLive(Terminal{Out: &out, Size: func() (int, int) { return width, 24 }})
	live.Show([]event.Event{{Type: event.Waiting, Message: strings.Repeat("x", 100)}})
	out.Reset()
	// The one line of 79 columns has become two.
	width = 40
	live.Show([]event.Event{{Type: event.End}})
	live.Tick(time.Now())
	if got := out.String(); got != "\r\x1b[2A\x1b[J" {
		t.Errorf("got %q", got)
	}
}

func TestLinesAndTheTreeArePlain(t *testing.T) {
	var out bytes.Buffer
	var board Board
	NewLines(&out).Show(crowd())
	for _, e := range crowd() {
		board.Add(e)
	}
	board.Tree(&out)
	if text := out.String(); strings.ContainsAny(text, "\x1b\a\r\u202e") || !strings.Contains(text, "50 more waiting: u1, u3") {
		t.Errorf("got %q", text)
	}
}

func TestAReadyMessageIsSaidOnceForAUnit(t *testing.T) {
	var events []event.Event
	for _, id := range []string{"HelmRelease/a/vault", "Kustomization/a/vault", "Kustomization/b/vault"} {
		parts := strings.Split(id, "/")
		events = append(events, event.Event{Type: event.Changed, Object: &event.Object{
			ID: id, Kind: parts[0], Namespace: parts[1], Name: parts[2], Phase: event.Ready, ReadyMessage: "the UI is up",
		}})
	}
	var out bytes.Buffer
	if NewLines(&out).Show(events); strings.Count(out.String(), "vault: the UI is up") != 2 {
		t.Errorf("want one line for each namespace, got:\n%s", &out)
	}
}
