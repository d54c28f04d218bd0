package event

import (
	"slices"
	"strings"

	"coppice.dev/coppice/internal/redact"
)

// longestMessage bounds a message, of which a controller may write 32 KiB.
const longestMessage = 2000

// Redacted returns a copy of the event, without secrets and with messages of a bounded length.
func (e Event) Redacted(r redact.Redactor) Event {
	// The cut comes last, since half a secret would not be recognised.
	message := func(text string) string {
		if text == "" {
			return ""
		}
		if text = r.Text(text); len(text) > longestMessage {
			return strings.ToValidUTF8(text[:longestMessage], "") + "…"
		}
		return text
	}
	e.Message = message(e.Message)
	if e.Object != nil {
		o := *e.Object
		o.Reason, o.Message, o.ReadyMessage = message(o.Reason), message(o.Message), message(o.ReadyMessage)
		e.Object = &o
	}
	if e.Summary != nil {
		s := *e.Summary
		s.Blockers = slices.Clone(s.Blockers)
		for i := range s.Blockers {
			s.Blockers[i].Text = message(s.Blockers[i].Text)
		}
		e.Summary = &s
	}
	return e
}
