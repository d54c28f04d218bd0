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
	return e.Reworded(func(text string) string {
		// The cut comes last, since half a secret would not be recognised.
		if text = r.Text(text); len(text) > longestMessage {
			return strings.ToValidUTF8(text[:longestMessage], "") + "…"
		}
		return text
	})
}

// Reworded returns a copy of the event, with each of its messages passed through f.
func (e Event) Reworded(f func(string) string) Event {
	messages := []*string{&e.Message}
	if e.Object != nil {
		e.Object = new(*e.Object)
		messages = append(messages, &e.Object.Reason, &e.Object.Message, &e.Object.ReadyMessage)
	}
	if e.Summary != nil {
		e.Summary = new(*e.Summary)
		e.Summary.Blockers = slices.Clone(e.Summary.Blockers)
		for i := range e.Summary.Blockers {
			messages = append(messages, &e.Summary.Blockers[i].Text)
		}
	}
	for _, message := range messages {
		if *message != "" {
			*message = f(*message)
		}
	}
	return e
}
