package event

import (
	"errors"
	"strings"
	"testing"
)

// What is read of a recording is whole, and plays the same once it is written again.
func FuzzRead(f *testing.F) {
	at := `{"time": "2026-01-02T03:04:05Z", "type": "`
	f.Add(at + string(Start) + `", "format": 1}` + "\n" + at + string(Changed) + `", "object": {"message": "a"}}` + "\n" + at + string(End) + `"}` + "\n")
	rewrite := func(t *testing.T, text string) (string, error) {
		var out strings.Builder
		err := Read(strings.NewReader(text), func(batch []Event) error {
			for _, e := range batch {
				if e.Type == Changed && e.Object == nil || !e.Time.Equal(batch[0].Time) {
					t.Errorf("%q gives the batch %+v", text, batch)
				}
			}
			return Write(&out, batch)
		})
		return out.String(), err
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := rewrite(t, text)
		if err != nil && !errors.Is(err, ErrCut) {
			return
		}
		if second, again := rewrite(t, first); second != first || !errors.Is(again, err) {
			t.Errorf("%s, %v plays again as %s, %v", first, err, second, again)
		}
	})
}
